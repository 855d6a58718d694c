"""A roster's columns: the headers of each field, and what is asked if one is missing or unread."""

import re
from collections.abc import Callable
from datetime import date

from dayroll.files.cells import as_flag, fold, is_blank
from dayroll.files.dates import looks_like_date, parse_spelling
from dayroll.files.findings import Findings, answer, either
from dayroll.files.layout import WORKSPACE_HEADERS, Headers, Layout, column_answer
from dayroll.files.options import FileOptions
from dayroll.files.sheet import Column
from dayroll.memberships.roster.status_words import KNOWN_STATUSES, FileStatus

# An export adds these fields, so that it imports unchanged.
EXPORT_FIELDS = (
    *("term_id", "rejoin", "cut_after", "term_removed", "cancelled_after"),
    *("earlier_cancellations", "rejoin_ended", "freezes", "event_sequence"),
)
ROSTER_HEADERS: Headers = {
    "membership_id": [
        "usermembershipid",
        "membershipnumber membershipno subscriptionid contractid contractnumber",
        "id",
    ],
    "member_id": ["membernumber memberno", "userid", "customerid", "contactid", "clientid"],
    "starts_on": [
        "start startdate starts startsat startedat startedon validfrom from begins begindate "
        "membershipstart membershipstartdate datestart periodstart currentperiodstart",
        "joined joindate joinedon datejoined membersince signupdate",
    ],
    "ends_on": [
        "end enddate ends endsat endedon expiration expirationdate expiry expirydate expires "
        "expiresat expireson expiredate renewaldue renewaldate validuntil validto until to "
        "paidthrough paiduntil nextpaymentdate nextpayment nextbillingdate membershipend dateend "
        "membershipenddate membershipexpiration membershipexpiry periodend currentperiodend"
    ],
    "plan": [
        "planname membershipplan",
        "membershiptype",
        "membershiplevel",
        "membershipname",
        "level",
    ],
    "status": ["membershipstatus subscriptionstatus memberstatus"],
    "active": ["isactive"],
    "inactive": [],
    "cancelled": [
        "canceled iscancelled iscanceled cancelledat canceledat cancelledon canceledon "
        "cancelleddate canceleddate cancellationdate canceldate datecancelled"
    ],
    "on_hold": ["frozen"],
    "person": ["email", "emailaddress", "useremail", "memberemail", "username", "userlogin"],
    **WORKSPACE_HEADERS,
    **{field: [] for field in EXPORT_FIELDS},
}
# An unread column with such a header may be this field. The first that fits is suggested.
_SUSPECT_HEADERS = {
    "cancelled": r"cancel|terminat|resign|dateleft|^left|leav(?:e|ing)date|austritt|"
    r"k(?:ü|ue?)ndig|baja|r[ée]sili|endedat|churn",
    "inactive": r"inactiv|deactiv|disabled|deleted|archived|expired|lapsed|banned|blocked",
    "on_hold": r"onhold|^hold|frozen|freeze|pause|suspen",
    "active": r"a[ck]ti[vf][eo]?(?!it|at)|enabled|current|ismember|^valid$",
    "status": r"stat(?:us|ut|o$)|standing|estado",
}
_SAMPLE = 200


def is_export(layout: Layout) -> bool:
    return {"starts_on", *EXPORT_FIELDS} <= layout.fields.keys()


def ask_for_missing_columns(layout: Layout, options: FileOptions, findings: Findings) -> None:
    """Ask for the ids and the dates if no column has them, suggesting the columns that could."""
    fields = layout.fields
    has_ids = "membership_id" in fields and any(fields["membership_id"].cells)
    if "member_id" in fields and not has_ids:
        fields["membership_id"] = fields["member_id"]
    missing = {
        "starts_on": options.starts_on is None and "--starts-on DATE",
        "ends_on": not (options.period or options.blank_end) and "--period PERIOD",
    }
    missing = {field: other for field, other in missing.items() if other and field not in fields}
    dated = [column for column in layout.spare if _mostly(looks_like_date, column)]
    if len(dated) == len(missing) == 2:
        for field, column in zip(missing, sorted(dated, key=_typical_day), strict=True):
            layout.ask_for(
                field, f"no column is known as {field}; it seems to be {column}", [column]
            )
    else:
        for field, other_way in missing.items():
            ways = [column_answer(field, dated)] * bool(dated) + [str(other_way)]
            cause = f"no column is known as {field}; name it, or give all rows one value"
            findings.ask(cause, either(ways))
    if "membership_id" not in fields:
        people = [fields["person"]] if "person" in fields else []
        likely = [c for c in layout.spare + people if c not in dated and all(c.cells)]
        unique = [column for column in likely if len(column.values) == len(column.cells)]
        layout.ask_for("membership_id", "no column is known as membership_id", unique or likely)


def ask_about_unread_statuses(layout: Layout, findings: Findings) -> None:
    """Ask about each unread column that may say that someone has no rights."""
    for column in layout.spare:
        if not (field := _suspected_field(column, has_status="status" in layout.fields)):
            continue
        read, ignore = column_answer(field, [column]), answer("ignore", [column.name])
        shown = ", ".join(f"{value!r:.20}" for value in column.values[:3])
        cause = f"{column} ({shown}) may say who has no rights; read it as {field}, or --ignore it"
        is_plain = field not in layout.fields and _mostly(_is_status, column)
        findings.ask(cause, read if is_plain else either([read, ignore]))
        if is_plain:
            layout.fields[field] = column


def _suspected_field(column: Column, has_status: bool) -> str | None:
    meanings = {KNOWN_STATUSES.get(fold(value)) for value in column.values[:_SAMPLE]}
    if meanings - {None, FileStatus.ACTIVE} and len(column.values) < _SAMPLE:
        return "status"
    header = fold(column.header)
    field = next((f for f, words in _SUSPECT_HEADERS.items() if re.search(words, header)), None)
    flags = set(map(as_flag, column.values[:_SAMPLE]))
    if field == "active":  # The column is harmless if every row has a yes.
        is_harmless = flags == {True} and not any(map(is_blank, column.cells))
        return field if flags != {None} and not is_harmless else None
    if field and field != "status":
        days = (parse_spelling(value).days for value in column.values[:_SAMPLE])
        return field if True in flags or any(days) else None
    if FileStatus.ACTIVE in meanings or (header == "state" and flags != {None}):
        field = "status"
    return None if has_status or meanings == {FileStatus.ACTIVE} else field


def _is_status(value: str) -> bool:
    return fold(value) in KNOWN_STATUSES


def _mostly(test: Callable[[str], bool], column: Column) -> bool:
    sample = column.values[:_SAMPLE]
    return sum(map(test, sample)) * 2 >= len(sample)


def _typical_day(column: Column) -> float:
    days = [min(parse_spelling(c).days.values(), default=date.max) for c in column.cells[:_SAMPLE]]
    return sum(day.toordinal() for day in days)
