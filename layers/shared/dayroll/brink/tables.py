"""The columns of the tables that the job publishes."""

from typing import cast

from dayroll import ColumnType


def _columns(**names_by_type: str) -> dict[str, ColumnType]:
    pairs = ((name, kind) for kind, names in names_by_type.items() for name in names.split())
    return {name: cast(ColumnType, kind) for name, kind in pairs}


ORDERS = _columns(
    string="order_id number opened_at closed_at",
    boolean="is_closed is_refund",
    bigint="count guest_count",
    decimal="gross_sales net_sales tax total",
)
ITEMS = _columns(
    string="order_id entry_id kind item_id description composite_order_item_id",
    boolean="is_sale is_voided is_deleted is_cleared",
    bigint="denominator",
    decimal="price gross_sales net_sales",
    json="modifiers",
)
PAYMENTS = _columns(
    string="order_id payment_id tender_id", boolean="is_deleted", decimal="amount tip"
)
SUMMARY = _columns(
    bigint="orders closed_orders transactions", decimal="gross_sales net_sales tax total"
)
