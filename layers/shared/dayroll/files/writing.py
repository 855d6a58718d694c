"""Writing CSV in which no text can be taken for a formula."""

import csv
from collections.abc import Iterable, Sequence
from datetime import date
from typing import TextIO

from dayroll.files.cells import marked_as_text


def write_csv(out: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(out)
    writer.writerow(header)
    writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return value and marked_as_text(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value.isoformat() if isinstance(value, date) else value
