"""Dates as files spell them. Whether the day or the month is first is decided once per file."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from enum import StrEnum

from dateutil import parser

from dayroll.errors import InvalidInput

_WEEKDAY = r"(?:[A-Za-z]{2,9}\.?,? +)?"
_TIME = r"(?:[T ,]+\d{1,2}[:.]\d\d.*|,? +[A-Za-z]+)?"
_YEAR_FIRST = re.compile(_WEEKDAY + r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _TIME, re.ASCII)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)", re.ASCII)
_YEAR_LAST = re.compile(_WEEKDAY + r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)" + _TIME, re.ASCII)
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_SERIAL = re.compile(r"([2-7]\d{4})(?:[.,]\d+)?", re.ASCII)  # Spreadsheets count days like this.
_SERIAL_EPOCH = date(1899, 12, 30)
_PROBES = (datetime(2001, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001 (only their dates count)


class DateOrder(StrEnum):
    """How to read a date such as 04/05/2021."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


def infer_date_order(values: Iterable[tuple[int, str]]) -> DateOrder:
    """Find the order that the file's dates prove. `values` pairs each with its line number."""
    proof: dict[DateOrder | None, str] = {}
    for line, text in values:
        if (match := _YEAR_LAST.fullmatch(text)) and (a := int(match[1])) != (b := int(match[2])):
            if min(a, b) > 12 or max(a, b) > 31 or not min(a, b):
                continue  # The value is no date in either order, which its row will report.
            order = DateOrder.DAY_FIRST if a > 12 else DateOrder.MONTH_FIRST if b > 12 else None
            proof.setdefault(order, f"line {line}: {text!r}")
    orders = [order for order in proof if order]
    if len(orders) == 2:
        raise InvalidInput(
            f"{proof[DateOrder.DAY_FIRST]} has the day first, but "
            f"{proof[DateOrder.MONTH_FIRST]} has the month first; write all dates one way"
        )
    if proof and not orders:
        raise InvalidInput(
            f"{proof[None]} could have the day or the month first, and no date settles it; "
            "say which with --date-order day-first or --date-order month-first"
        )
    return orders[0] if orders else DateOrder.DAY_FIRST


def parse(text: str, order: DateOrder) -> date:
    """Parse a date. Any time or offset beside it is dropped."""
    try:
        if match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
            return date(*map(int, match.groups()))
        if match := _YEAR_LAST.fullmatch(text):
            a, b, year = map(int, match.groups())
            year += 0 if len(match[3]) == 4 else 2000 if year < 70 else 1900
            return date(year, b, a) if order is DateOrder.DAY_FIRST else date(year, a, b)
        if match := _SERIAL.fullmatch(text):
            return _SERIAL_EPOCH + timedelta(days=int(match[1]))
        if len(text) < 64 and _MONTH.search(text):
            # dateutil fills a missing day or year from its default. Parsing with two different
            # defaults gives the same result only if the text is a whole date.
            one, other = (parser.parse(text, default=p, ignoretz=True).date() for p in _PROBES)
            if one == other:
                return one
    except (ValueError, OverflowError):
        pass
    raise InvalidInput(f"{text!r:.60} is not a date")
