"""Tables as people save them (CSV, TSV, xlsx), read as text cells, and CSV written back."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from dayroll.errors import InvalidInput

MAX_BYTES = 100 * 1024 * 1024
MAX_UNZIPPED_BYTES = 10 * MAX_BYTES
MAX_ROWS = 1_000_000
_TITLE_ROWS = 50
_SURELY_A_HEADER = 3

NumberedCells = tuple[int, list[str]]
NumberedFields = tuple[int, dict[str, str]]
Problems = list[tuple[int, str]]
Score = Callable[[list[str]], int]

_NUMBER = re.compile(r"(\d{1,9}(?:[.,]\d\d?|\.\d+(?=E))?(?:E\+0\d)?)(?: ?days?)?", re.A | re.I)
_FORMULA = ("=", "+", "-", "@", "'")
_INVISIBLE = " \t\r\n\xa0\u200b\u200e\u200f\u202f\u3000\ufeff\x1a"


class BadFile(InvalidInput):
    """A file was refused. `problems` has one line of text for each bad row."""

    code = "bad_file"

    def __init__(self, problems: Problems) -> None:
        self.problems = [f"line {line}: {problem}" for line, problem in sorted(problems)]
        super().__init__("\n".join(self.problems))


class Sheet(NamedTuple):
    header: list[str]
    lines: Iterator[NumberedCells]  # The rows below the header that are not empty.

    def records(self, places: Mapping[str, int], problems: Problems) -> Iterator[NumberedFields]:
        """Yield each row's cells by field. A row with too many cells goes to `problems`."""
        width = len(self.header)
        for line, cells in self.lines:
            if any(cells[width:]):
                problem = f"{len(cells)} cells under {width} headers; quote any separator"
                problems.append((line, problem))
            else:
                cells += [""] * (width - len(cells))
                yield line, {field: cells[place] for field, place in places.items()}


def read(path: Path, score: Score, sheet: str | None = None, encoding: str | None = None) -> Sheet:
    """`score` counts the headers that it knows in a row; it finds the header row."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise InvalidInput(f"{path} is larger than {MAX_BYTES >> 20} MB; split it")
    is_workbook = raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    readings = _worksheets(raw, sheet) if is_workbook else _separations(_decode(raw, encoding))

    found = {name: _header(lines(), score) for name, lines in readings.items()}
    best = max((points for points, _ in found.values()), default=0)
    names = [name for name, (points, _) in found.items() if points == best]
    if not best:
        raise InvalidInput(
            f"{path} has no row of known column headers; name the columns with --column"
        )
    if (
        is_workbook
        and len(rivals := [n for n, f in found.items() if f[0] >= min(best, _SURELY_A_HEADER)]) > 1
    ):
        raise InvalidInput(
            f"sheets {', '.join(map(repr, rivals))} all fit; choose one with --sheet"
        )
    header = found[names[0]][1]
    return Sheet(header[1], _body(readings[names[0]](), header))


def whole_number(what: str, text: str) -> int:
    """Parse a number as a spreadsheet may have formatted it: 7, 7.0, 7,00, 7E+00 or 7 days."""
    match = _NUMBER.fullmatch(text)
    if not match or not (value := float(match[1].replace(",", "."))).is_integer():
        raise InvalidInput(f"{what} {text!r:.40} is not a whole number")
    return int(value)


def _header(lines: Iterator[NumberedCells], score: Score) -> tuple[int, NumberedCells]:
    best: tuple[int, NumberedCells] = (0, (0, []))
    try:
        for line in islice(lines, _TITLE_ROWS):
            if (points := score(line[1])) > best[0]:
                best = (points, line)
            if points >= _SURELY_A_HEADER:  # What follows is data, even a fuller header.
                break
    except BadFile:
        pass  # The separator is wrong, or the file has a fault that reading the body will report.
    return best


def _body(lines: Iterator[NumberedCells], header: NumberedCells) -> Iterator[NumberedCells]:
    for count, (number, cells) in enumerate(lines):
        if count > MAX_ROWS:
            raise InvalidInput(f"the file has more than {MAX_ROWS:,} rows; split it")
        if number > header[0] and cells != header[1]:
            yield number, cells


def _decode(raw: bytes, encoding: str | None) -> str:
    from bs4 import UnicodeDammit

    if encoding is None:
        return UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    try:
        return raw.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InvalidInput(f"the file cannot be read as {encoding}: {error}") from None


def _separations(text: str) -> dict[str, Callable[[], Iterator[NumberedCells]]]:
    def split_on(separator: str) -> Callable[[], Iterator[NumberedCells]]:
        def lines() -> Iterator[NumberedCells]:
            source = io.StringIO(text, newline="")
            reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
            number = 1
            try:
                for row in reader:
                    if any(cells := [_clean(cell) for cell in row]):
                        yield number, cells
                    number = reader.line_num + 1
            except csv.Error as error:
                raise BadFile([(number, f"broken quoting ({error})")]) from None

        return lines

    return {separator: split_on(separator) for separator in ",;\t|"}


def _worksheets(raw: bytes, only: str | None) -> dict[str, Callable[[], Iterator[NumberedCells]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if raw.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(raw)) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNZIPPED_BYTES:
                    raise InvalidInput("the workbook unpacks to more than 1 GB; split it")
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if only and only not in book.sheet_names:
            raise InvalidInput(f"there is no sheet {only!r}, only {', '.join(book.sheet_names)}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in ([only] if only else visible)
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InvalidInput(f"the workbook cannot be read: {error}") from None

    def of(grid: Sequence[Sequence[object]]) -> Callable[[], Iterator[NumberedCells]]:
        def lines() -> Iterator[NumberedCells]:
            rows = ([_clean(_text(cell)) for cell in row] for row in grid)
            return (line for line in enumerate(rows, 1) if any(line[1]))

        return lines

    return {name: of(grid) for name, grid in grids.items()}


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return str(cell.date() if isinstance(cell, datetime) else cell)


def _clean(cell: str) -> str:
    """Undo the two ways of marking a cell as text: '=1 and ="001"."""
    cell = cell.strip(_INVISIBLE)
    if cell.startswith("'") and cell[1:].startswith(_FORMULA):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def write(out: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which no text can be taken for a formula."""

    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(_FORMULA):
            return f"'{value}"
        if isinstance(value, bool):
            return "yes" if value else "no"
        return value.isoformat() if isinstance(value, date) else value

    writer = csv.writer(out)
    writer.writerow(header)
    writer.writerows([cell(value) for value in row] for row in rows)
