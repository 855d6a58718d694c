"""Which of a file's columns is which."""

import re
from collections.abc import Mapping

from dayroll.errors import InvalidInput
from dayroll.sheets import fold

# For each field, its other headers from the surest to the least sure. The field's own name wins.
# Two columns of the same rank are ambiguous.
_ALIASES = {
    "membership_id": [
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
    "plan": ["planname", "membershiptype", "membershiplevel", "membershipname", "level"],
    "status": ["membershipstatus subscriptionstatus memberstatus"],
    "grace_days": ["grace graceperiod graceperioddays"],
    "tenant_id": ["tenant workspace workspaceid"],
    "timezone": ["tz"],
    "person": ["email", "emailaddress", "useremail", "username", "userlogin"],
    # What an export adds, so that it imports unchanged.
    "term_id": [],
    "rejoin": [],
    "cut_after": [],
    "term_removed": [],
    "cancelled_after": [],
    "earlier_cancellations": [],
    "rejoin_ended": [],
    "freezes": [],
    "event_sequence": [],
}
_RANKS = {
    header: (field, rank)
    for field, aliases in _ALIASES.items()
    for rank, headers in enumerate([fold(field), *aliases])
    for header in headers.split()
}


class Columns:
    def __init__(self, chosen: Mapping[str, str]) -> None:
        """`chosen` maps a field to a header, or to nothing if its column is to be ignored."""
        if unknown := chosen.keys() - _ALIASES.keys():
            raise InvalidInput(f"{min(unknown)!r} is not one of the fields {', '.join(_ALIASES)}")
        self._chosen = {field: fold(header) for field, header in chosen.items()}

    def score(self, row: list[str]) -> int:
        return sum(
            bool(cell and (_rank(cell) or fold(cell) in self._chosen.values())) for cell in row
        )

    def locate(self, header: list[str]) -> dict[str, int]:
        """Each field's place in a row."""
        candidates: dict[str, list[tuple[int, int]]] = {}
        for place, cell in enumerate(header):
            chosen = [field for field, name in self._chosen.items() if name and name == fold(cell)]
            for field in chosen:
                candidates.setdefault(field, []).append((-1, place))
            known = _rank(cell)
            if known and known[0] not in self._chosen and (not chosen or known[0] == "member_id"):
                candidates.setdefault(known[0], []).append((known[1], place))
        for field, name in self._chosen.items():
            if name and field not in candidates:
                raise InvalidInput(f"no column fits --column {field}; there are {_names(header)}")

        places = {}
        for field, ranked in candidates.items():
            best = [place for rank, place in ranked if rank == min(ranked)[0]]
            if len(best) > 1 and field != "person":
                raise InvalidInput(
                    f"columns {_names([header[place] for place in best])} could each be {field}; "
                    f"say which with --column {field}=HEADER"
                )
            places[field] = best[0]
        if "membership_id" not in places:
            if "member_id" not in places:
                raise InvalidInput(
                    f"none of {_names(header)} is a known membership_id column; "
                    "name it with --column membership_id=HEADER"
                )
            places["membership_id"] = places["member_id"]
        return places


def _rank(cell: str) -> tuple[str, int] | None:
    return _RANKS.get(fold(cell)) or _RANKS.get(fold(re.sub(r"[(\[].*", "", cell)))


def _names(headers: list[str]) -> str:
    return ", ".join(f"{header!r:.40}" for header in headers[:30] if header)
