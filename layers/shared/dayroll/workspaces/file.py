"""A file of workspaces, one to a row."""

import re
from datetime import UTC, datetime
from pathlib import Path

from dayroll import sheets
from dayroll.errors import InvalidInput
from dayroll.ids import check_name
from dayroll.workspaces.workspace import Settings, Workspace

_FIELDS = {
    **dict.fromkeys(["tenantid", "tenant", "workspace", "workspaceid"], "tenant_id"),
    **dict.fromkeys(["timezone", "zone", "tz"], "timezone"),
    **dict.fromkeys(["gracedays", "grace"], "grace_days"),
    **dict.fromkeys(["companyid", "company"], "company_id"),
    **dict.fromkeys(["reminderdays", "reminders"], "reminder_days"),
}
_ANY = Workspace("any", "any", "UTC", 0)


def read_workspaces(path: Path) -> list[Settings]:
    """A blank cell keeps what the workspace has. Raises BadFile with every bad row."""
    sheet = sheets.read(path, lambda row: sum(sheets.fold(cell) in _FIELDS for cell in row))
    fields = [_FIELDS.get(sheets.fold(cell)) for cell in sheet.header]
    if "tenant_id" not in fields:
        raise InvalidInput("the file has no tenant_id column")
    if twice := [field for field in fields if field and fields.count(field) > 1]:
        raise InvalidInput(f"the file has two {twice[0]} columns")
    wanted: dict[str, Settings] = {}
    problems = []
    for number, cells in sheet.lines:
        try:
            if any(cells[len(fields) :]):
                raise InvalidInput("more cells than headers; quote any separator")
            settings = _settings({f: c for f, c in zip(fields, cells, strict=False) if f and c})
            if wanted.setdefault(settings.tenant_id, settings) != settings:
                raise InvalidInput(f"{settings.tenant_id} has other settings on an earlier line")
        except InvalidInput as error:
            problems.append(f"line {number}: {error}")
    if problems:
        raise sheets.BadFile(problems)
    return list(wanted.values())


def parse_days(what: str, text: str) -> tuple[int, ...]:
    """Whole numbers with any separator between them, or `none`."""
    parts = [] if text.casefold() == "none" else re.split(r"[\s,;|]+", text.strip())
    if not all(re.fullmatch(r"\d{1,6}(\.0+)?", part, re.ASCII) for part in parts):
        raise InvalidInput(f"{what} {text!r:.40} must be whole days")
    return tuple(int(float(part)) for part in parts)


def _settings(cells: dict[str, str]) -> Settings:
    days = {n: parse_days(n, cells[n]) for n in ("grace_days", "reminder_days") if n in cells}
    if len(days.get("grace_days", [0])) != 1:
        raise InvalidInput(f"grace_days {cells['grace_days']!r:.40} must be one whole number")
    settings = Settings(
        check_name("tenant_id", cells.get("tenant_id", "")),
        cells.get("timezone"),
        days["grace_days"][0] if "grace_days" in days else None,
        cells.get("company_id"),
        days.get("reminder_days"),
    )
    settings.applied_to(_ANY, datetime.min.replace(tzinfo=UTC))  # So that a fault has its line.
    return settings
