"""A reply reduced to the elements that are known to hold no card or customer data.

This copy never expires, so that a day can be processed again without a call. Whatever is not
listed here is dropped: unknown elements, attributes, comments, and text between elements.
"""

from __future__ import annotations

import gzip
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import IO, TYPE_CHECKING
from xml.sax.saxutils import escape

from dayroll.brink import records, reply
from dayroll.brink.selection import positions_that_count

if TYPE_CHECKING:
    from lxml import etree

Keep = Callable[[str], str]  # Given an element's text, this returns the text to store.
Shape = Mapping[str, "Keep | Shape"]  # The children to keep, by name.

_MALFORMED = "?"  # This stands for a value of the wrong form, which could hold anything.
_CARD_PHONE_OR_EMAIL = re.compile(r"\d(?:[\W_]{0,3}\d){6,}|\S+@\S+\.\w+")
_MENU_ITEMS = ("OrderItem", "OrderEntry")  # Another kind of entry may be described by a number.


def _matching(pattern: str) -> Keep:
    matches = re.compile(pattern, re.ASCII).fullmatch
    return lambda text: text if matches(text) else _MALFORMED


def _masked(text: str) -> str:
    """Staff can type the description of an open item."""
    return escape(_CARD_PHONE_OR_EMAIL.sub("***", text))


def _all(keep: Keep, names: str) -> dict[str, Keep]:
    return dict.fromkeys(names.split(), keep)


_NUMBER = _matching(r"[-+]?(\d{1,12}(\.\d*)?|\.\d+)")  # A card's number has 13 digits or more.
_FLAG = _matching("true|false|1|0")
_INSTANT = _matching(r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[-+][\d:]+)?)?")
_TIME: Shape = {"DateTime": _INSTANT, "OffsetMinutes": _NUMBER}
_ADJUSTMENT = _all(
    _NUMBER, "Id Amount DiscountId OrderDiscountId PromotionId OrderPromotionId SurchargeId TaxId"
)
_ADJUSTMENTS: Shape = {
    "Discounts": dict.fromkeys(["OrderDiscount", "OrderItemDiscount"], _ADJUSTMENT),
    "Promotions": dict.fromkeys(["OrderPromotion", "OrderEntryPromotion"], _ADJUSTMENT),
    "Surcharges": {"OrderSurcharge": _ADJUSTMENT},
    "Taxes": dict.fromkeys(["OrderTax", "OrderItemTax"], _ADJUSTMENT),
}
_MODIFIERS: dict[str, Shape] = {}
_PRICED: Shape = {
    **_all(_NUMBER, "Id ItemId Price DisplayPrice GrossSales NetSales ItemGrossSales ItemNetSales"),
    **_ADJUSTMENTS,
    "Modifiers": _MODIFIERS,
}
_MODIFIERS["OrderItemModifier"] = {**_PRICED, **_all(_NUMBER, "ModifierCodeId ModifierGroupId")}
_ENTRY: Shape = {
    **_PRICED,
    **_all(_NUMBER, "DayPartId Denominator DestinationId SplitItemId"),
    **_all(_FLAG, "IsCleared IsDeleted IsVoided"),
    "CompositeOrderItemId": _NUMBER,
    "Void": {"Time": _TIME, "VoidReasonId": _NUMBER},
}
_MENU_ITEM: Shape = {**_ENTRY, "Description": _masked}
_PAYMENT: Shape = {
    **_all(_NUMBER, "Id TenderId Amount Change TillNumber TipAmount"),
    "BusinessDate": _INSTANT,
    "IsDeleted": _FLAG,
}
_ORDER: Shape = {
    "Id": records.check_order_id,
    "Number": _matching(r"[A-Za-z]{0,2}-?\d{1,12}"),
    **_all(_NUMBER, "Count GuestCount DestinationId RefundReasonId TerminalId TillNumber"),
    **_all(_NUMBER, "GrossSales NetSales Rounding Subtotal Tax Total"),
    **_all(_FLAG, "IsClosed IsFutureOrder IsRefund IsTaxExempt"),
    **dict.fromkeys(["OpenedTime", "ClosedTime", "FirstSendTime", "ModifiedTime"], _TIME),
    **_ADJUSTMENTS,
    "BusinessDate": _INSTANT,
    "Entries": dict.fromkeys(["OrderEntry", "OrderItem", "OrderGiftCard"], _ENTRY),
    "Payments": {"OrderPayment": _PAYMENT},
}


@dataclass(frozen=True)
class ReducedReply:
    """`orders` has the XML of each order that counts. `left_out` counts the reply's others.

    `closed_without_net_sales` has the ids of those in `orders` that are closed and lack NetSales.
    """

    orders: list[bytes]
    left_out: int
    closed_without_net_sales: list[str | None]

    @property
    def digest(self) -> str:
        """Two replies have the same digest if they list the same orders, in any sequence."""
        return hashlib.sha256(b"".join(sorted(self.orders))).hexdigest()

    def states(self, name: str) -> bool:
        return any(f"<{name}>".encode() in order for order in self.orders)

    def compressed(self) -> bytes:
        return gzip.compress(b"\n".join([b"<Orders>", *self.orders, b"</Orders>"]), compresslevel=3)


def reduce_reply(raw: IO[bytes], day: date) -> ReducedReply:
    listed, reduced, lacks_net_sales = [], [], []
    for element in reply.orders(raw):
        reduced.append(f"<Order>{_children(element, _ORDER)}</Order>".encode())
        listed.append(records.identify(element))
        lacks_net_sales.append(records.is_closed_without_net_sales(element))
    counted = positions_that_count(listed, day)
    return ReducedReply(
        [reduced[position] for position in counted],
        len(listed) - len(counted),
        [listed[position].order_id for position in counted if lacks_net_sales[position]],
    )


def orders_in(compressed: IO[bytes]) -> Iterator[etree._Element]:
    """Yield each Order of what `ReducedReply.compressed` gave."""
    from lxml import etree

    with gzip.open(compressed) as xml:
        for _, element in etree.iterparse(xml, tag="Order"):
            yield element
            element.clear()


def _children(element: etree._Element, shape: Shape) -> str:
    kept = []
    for child in element:
        if (rule := shape.get(name := reply.local_name(child))) is None:
            continue
        if callable(rule):
            content = rule(text) if (text := (child.text or "").strip()) else ""
        elif rule is _ENTRY:
            kind = records.kind_of(child)
            name = "OrderGiftCard" if kind == "OrderGiftCard" else "OrderItem"
            content = _children(child, _MENU_ITEM if kind in _MENU_ITEMS else _ENTRY)
        else:
            content = _children(child, rule) if len(child) else ""
        if content:
            kept.append(f"<{name}>{content}</{name}>")
    return "".join(kept)
