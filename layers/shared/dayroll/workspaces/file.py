"""A file of workspaces, one to a row."""

import re
from datetime import UTC, datetime
from pathlib import Path

from dayroll import sheets
from dayroll.errors import InvalidInput
from dayroll.headers import fold, known_headers
from dayroll.ids import check_name
from dayroll.workspaces.workspace import Workspace, WorkspaceSettings

_KNOWN = known_headers("tenant_id", "timezone", "grace_days", "company_id", "reminder_days")
# In a roster, "zone" may be a part of the building. Here it can only be the time zone.
_FIELDS = {header: field for header, (field, _) in _KNOWN.items()} | {"zone": "timezone"}
_ANY = Workspace("any", "any", "UTC", 0)


def read_workspaces(path: Path) -> list[WorkspaceSettings]:
    """Read a file for `app.workspaces.apply`. Raises BadFile with every bad row."""
    sheet = sheets.read(path, lambda row: sum(fold(cell) in _FIELDS for cell in row))
    fields = [_FIELDS.get(fold(cell)) for cell in sheet.header]
    if "tenant_id" not in fields:
        raise InvalidInput("the file has no tenant_id column")
    if twice := [field for field in fields if field and fields.count(field) > 1]:
        raise InvalidInput(f"the file has two {twice[0]} columns")
    wanted: dict[str, WorkspaceSettings] = {}
    problems: sheets.Problems = []
    places = {field: place for place, field in enumerate(fields) if field}
    for number, cells in sheet.records(places, problems):
        try:
            settings = _settings({field: cell for field, cell in cells.items() if cell})
            if wanted.setdefault(settings.tenant_id, settings) != settings:
                raise InvalidInput(f"{settings.tenant_id} has other settings on an earlier line")
        except InvalidInput as error:
            problems.append((number, str(error)))
    if problems:
        raise sheets.BadFile(problems)
    return list(wanted.values())


def parse_reminders(text: str) -> tuple[int, ...]:
    """Parse whole numbers with any separator between them, or `none`."""
    parts = [] if text.casefold() == "none" else re.split(r"[\s,;|]+", text.strip())
    return tuple(sheets.whole_number("reminder_days", part) for part in parts)


def _settings(cells: dict[str, str]) -> WorkspaceSettings:
    grace, reminders = cells.get("grace_days"), cells.get("reminder_days")
    settings = WorkspaceSettings(
        check_name("tenant_id", cells.get("tenant_id", "")),
        cells.get("timezone"),
        sheets.whole_number("grace_days", grace) if grace else None,
        cells.get("company_id"),
        parse_reminders(reminders) if reminders else None,
    )
    settings.applied_to(
        _ANY, datetime.min.replace(tzinfo=UTC)
    )  # Validates while the line is known.
    return settings
