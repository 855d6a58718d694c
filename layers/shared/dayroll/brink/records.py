"""An order's XML as flat records. Each output's columns are in `tables.py`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from dayroll.brink.reply import local_name
from dayroll.brink.server import BrinkError

if TYPE_CHECKING:
    from lxml import etree

T = TypeVar("T")
OutputRow = dict[str, Any]

_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"
_DECIMAL = re.compile(r"[-+]?(\d{1,18}(\.\d*)?|\.\d+)", re.ASCII)
_ORDER_ID = re.compile(r"-?\d{1,24}|[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}", re.ASCII | re.I)
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class Normalized(NamedTuple):
    order: OutputRow
    items: list[OutputRow]
    payments: list[OutputRow]


def check_order_id(text: str) -> str:
    """Rows are joined by it and errors quote it, so another form is refused, not replaced."""
    if not _ORDER_ID.fullmatch(text):
        raise BrinkError("an order's Id is neither a number nor a GUID")
    return text


def kind_of(entry: etree._Element) -> str:
    return (entry.get(_TYPE) or local_name(entry)).rpartition(":")[2]


class _Fields:
    """An element's children by name. One that is missing, nil or empty reads as None."""

    def __init__(self, element: etree._Element) -> None:
        self.name = element.tag
        self._children = {local_name(child): child for child in element}

    def get(self, name: str, parse: Callable[[str], T]) -> T | None:
        child = self._children.get(name)
        if child is None or not (text := (child.text or "").strip()):
            return None
        try:
            return parse(text)
        except (ValueError, KeyError):
            raise BrinkError(f"{name} is malformed") from None

    def money(self, name: str) -> Decimal | None:
        return self.get(name, _decimal)

    def flag(self, name: str) -> bool:
        return bool(self.get(name, _FLAGS.__getitem__))

    def time(self, name: str) -> datetime | None:
        """DateTime is already UTC: the offset only says what the store's clock showed."""
        child = self._children.get(name)
        if child is None or (instant := (parts := _Fields(child)).get("DateTime", _utc)) is None:
            return None
        zone = parts.get("OffsetMinutes", lambda text: timezone(timedelta(minutes=int(text))))
        return instant.astimezone(zone or UTC) if instant.year > 1 else None

    def children(self, name: str) -> Iterator[_Fields]:
        return (_Fields(child) for child in self._children.get(name, ()) if len(child))


class OrderIdentity(NamedTuple):
    order_id: str | None  # Ids are text, because JSON readers round large numbers.
    business_date: date | None
    modified_at: datetime | None


def identify(element: etree._Element) -> OrderIdentity:
    order = _Fields(element)
    with _naming_order(order):
        business_date = order.get("BusinessDate", _date)
        return OrderIdentity(order.get("Id", str), business_date, order.time("ModifiedTime"))


def is_closed_without_net_sales(element: etree._Element) -> bool:
    """A malformed value is not judged here. `normalize` refuses it."""
    order = _Fields(element)
    return _FLAGS.get(order.get("IsClosed", str) or "", False) and not order.get("NetSales", str)


def normalize(element: etree._Element) -> Normalized:
    order = _Fields(element)
    with _naming_order(order):
        return _normalize(order)


@contextmanager
def _naming_order(order: _Fields) -> Iterator[None]:
    try:
        yield
    except BrinkError as error:
        name = order.get("Id", str) or "with no id"
        raise BrinkError(f"order {name:.40}: {error}") from None


def _normalize(order: _Fields) -> Normalized:
    key = {"order_id": order.get("Id", str)}
    record = key | {
        "number": order.get("Number", str),
        "opened_at": order.time("OpenedTime"),
        "closed_at": order.time("ClosedTime"),
        "is_closed": order.flag("IsClosed"),
        "is_refund": order.flag("IsRefund"),
        "count": order.get("Count", int),
        "guest_count": order.get("GuestCount", int),
        "gross_sales": order.money("GrossSales"),
        "net_sales": order.money("NetSales"),
        "tax": order.money("Tax"),
        "total": order.money("Total"),
    }
    items = [key | _item(entry) for entry in order.children("Entries")]
    return Normalized(record, items, [key | _payment(p) for p in order.children("Payments")])


def _item(entry: _Fields) -> OutputRow:
    is_gift_card = entry.name == "OrderGiftCard"
    flags = {
        f"is_{name.lower()}": entry.flag(f"Is{name}") for name in ("Voided", "Deleted", "Cleared")
    }
    return {
        "entry_id": entry.get("Id", str),
        "kind": "gift_card" if is_gift_card else "item",
        "item_id": entry.get("ItemId", str),
        "description": entry.get("Description", str),
        "denominator": entry.get("Denominator", int),
        "composite_order_item_id": entry.get("CompositeOrderItemId", str),
        "price": entry.money("Price"),
        "gross_sales": entry.money("GrossSales"),
        "net_sales": entry.money("NetSales"),
        **flags,
        "is_sale": not is_gift_card and not any(flags.values()),
        "modifiers": _modifiers(entry),
    }


def _modifiers(parent: _Fields) -> list[OutputRow]:
    return [
        {"item_id": m.get("ItemId", str), "price": m.money("Price"), "modifiers": _modifiers(m)}
        for m in parent.children("Modifiers")
    ]


def _payment(payment: _Fields) -> OutputRow:
    return {
        "payment_id": payment.get("Id", str),
        "tender_id": payment.get("TenderId", str),
        "amount": payment.money("Amount"),
        "tip": payment.money("TipAmount"),
        "is_deleted": payment.flag("IsDeleted"),
    }


def _decimal(text: str) -> Decimal:
    if not _DECIMAL.fullmatch(text):
        raise ValueError
    return Decimal(text)


def _date(text: str) -> date:
    return date.fromisoformat(text[:10])


def _utc(text: str) -> datetime:
    instant = datetime.fromisoformat(text)
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)
