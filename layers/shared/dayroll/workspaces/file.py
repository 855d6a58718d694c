"""A file of workspaces, one to a row."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from dayroll.errors import InvalidInput
from dayroll.files.cells import as_id, readable, whole_number
from dayroll.files.findings import Findings
from dayroll.files.layout import WORKSPACE_HEADERS, Layout
from dayroll.files.options import FileOptions
from dayroll.files.reading import Reading
from dayroll.ids import check_name
from dayroll.workspaces.workspace import Workspace, WorkspaceSettings

_HEADERS = {
    **WORKSPACE_HEADERS,
    "timezone": ["tz zone"],  # In a roster, "zone" may be a part of the building.
    "company_id": ["company"],
    "reminder_days": ["reminders"],
    "brake_percent": ["brake"],
}
_ANY = Workspace("any", "any", "UTC", 0)


def read_workspaces(path: Path, options: FileOptions | None = None) -> list[WorkspaceSettings]:
    """Read a file for `app.workspaces.apply`. Raises BadFile with every bad row.

    Of the options, `columns`, `sheet` and `encoding` apply.
    """
    return read_workspace_file(path, options or FileOptions())[0]


def read_workspace_file(
    path: Path, options: FileOptions
) -> tuple[list[WorkspaceSettings], Reading]:
    findings = Findings()
    layout = Layout(path, _HEADERS, options, findings)
    if "tenant_id" not in layout.fields:
        layout.ask_for("tenant_id", "no column is known as tenant_id", layout.spare)
        findings.refuse_if_any()
    wanted: dict[str, WorkspaceSettings] = {}
    for row, number in enumerate(layout.sheet.line_numbers):
        try:
            settings = _settings({field: c.cells[row] for field, c in layout.fields.items()})
            if wanted.setdefault(settings.tenant_id, settings) != settings:
                raise InvalidInput(f"{settings.tenant_id!r} has other settings on an earlier line")
        except InvalidInput as error:
            findings.add(error, number)
    findings.refuse_if_any()
    return list(wanted.values()), layout.reading({})


def parse_reminders(text: str) -> tuple[int, ...]:
    """Parse whole numbers with any separator between them, or `none`."""
    parts = [] if text.casefold() == "none" else re.split(r"[\s,;|]+", text.strip())
    return tuple(whole_number("reminder_days", part) for part in parts)


def parse_brake_percent(text: str) -> int | Literal["off"]:
    if text.casefold() == "off":
        return "off"
    return whole_number("brake_percent", text.removesuffix("%").strip())


def _settings(cells: dict[str, str]) -> WorkspaceSettings:
    tenant_id, company_id = (as_id(f, cells.get(f, ""), False) for f in ("tenant_id", "company_id"))
    zone_name, grace, reminders, brake = (
        readable(field, cells.get(field, ""))
        for field in ("timezone", "grace_days", "reminder_days", "brake_percent")
    )
    settings = WorkspaceSettings(
        check_name("tenant_id", tenant_id),
        zone_name or None,
        whole_number("grace_days", grace) if grace else None,
        company_id or None,
        parse_reminders(reminders) if reminders else None,
        brake_percent=parse_brake_percent(brake) if brake else None,
    )
    # Applying the settings validates them while the line is still known.
    settings.applied_to(_ANY, datetime.min.replace(tzinfo=UTC))
    return settings
