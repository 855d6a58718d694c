"""The three stages: extract a store's day, normalize it, summarise its sales."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import time
from decimal import Decimal
from tempfile import TemporaryFile
from typing import IO

import msgspec
from lxml import etree

from dayroll import Job, Outcome, Run
from dayroll.brink import records, reply
from dayroll.brink.selection import select_orders
from dayroll.brink.server import BrinkError, Server

SECRET = "brink"
MONEY = ("gross_sales", "net_sales", "tax", "total")

orders = Job("brink", at=time(6), days_behind=1, catch_up="each")


@orders.stage(name="brink.extract")
def extract(run: Run) -> Outcome:
    server = Server.parse(run.settings["server"], run.settings["dedicated"])
    with TemporaryFile() as raw:
        with run.pace(f"brink {server.origin}", calls=server.calls, rest=server.rest) as wait:
            if wait:
                return run.continue_later(wait)
            server.get_orders(run.secret(SECRET), run.business_date, raw, run.details)
        raw.seek(0)
        selection = select_orders(raw, run.business_date)
        run.details["orders"] = count = len(selection.positions)
        run.details["orders_left_out"] = selection.left_out
        if not count and run.options.get("force") is not True:
            _refuse_doubtful_empty_day(run, selection.left_out)
        raw.seek(0)
        run.write("raw.xml", raw, expires=True)
    return None


def _refuse_doubtful_empty_day(run: Run, left_out: int) -> None:
    if left_out:
        raise BrinkError(f"all {left_out} orders in the reply are of other dates; force it if true")
    if (previous := run.previous) and (had := previous.details["orders"]):
        raise BrinkError(f"the reply is empty but the day has {had} orders; force it if true")


@orders.stage(name="brink.normalize", upstream=extract)
def normalize(run: Run) -> Outcome:
    encoder = msgspec.json.Encoder()  # Writes decimals as strings, digit for digit.
    counts = {"orders": 0, "items": 0, "payments": 0}
    with ExitStack() as held:
        files = {name: held.enter_context(TemporaryFile()) for name in counts}
        raw = held.enter_context(TemporaryFile())
        shutil.copyfileobj(held.enter_context(closing(run.upstream.open("raw.xml"))), raw)
        raw.seek(0)
        for element in _counted_orders(raw, run):
            order, items, payments = records.normalize(element)
            for name, rows in zip(counts, ([order], items, payments), strict=True):
                files[name].write(encoder.encode_lines(rows))
                counts[name] += len(rows)
        for name, file in files.items():
            file.seek(0)
            run.write(f"{name}.jsonl", file)
    return counts


def _counted_orders(raw: IO[bytes], run: Run) -> Iterator[etree._Element]:
    if run.upstream.batch.details.get("orders_left_out") == 0:  # This saves parsing twice.
        return reply.orders(raw)
    positions = select_orders(raw, run.business_date).positions
    raw.seek(0)
    return (order for position, order in enumerate(reply.orders(raw)) if position in positions)


@orders.stage(name="brink.summarise", upstream=normalize)
def summarise(run: Run) -> Outcome:
    """Sums of what PAR states for closed orders. Nothing is recomputed from their parts."""
    counts = {"orders": 0, "closed_orders": 0, "transactions": 0}
    money = dict.fromkeys(MONEY, Decimal("0.00"))
    for line in run.upstream.read("orders.jsonl").splitlines():
        order = msgspec.json.decode(line)
        counts["orders"] += 1
        if order["is_closed"]:
            counts["closed_orders"] += 1
            counts["transactions"] += order["count"] or 0
            for name in MONEY:
                money[name] += Decimal(order[name] or 0)
    summary = {**counts, **money}
    run.write("summary.json", msgspec.json.encode(summary))
    return summary
