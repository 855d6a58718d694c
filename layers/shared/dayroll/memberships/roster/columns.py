"""Which of a file's columns is which."""

import re
from collections.abc import Mapping

from dayroll.errors import InvalidInput
from dayroll.headers import fold, known_headers

_FIELDS = (
    *("membership_id", "member_id", "starts_on", "ends_on", "plan", "status", "grace_days"),
    *("tenant_id", "timezone", "person"),
    # An export adds the remaining fields, so that it imports unchanged.
    *("term_id", "rejoin", "cut_after", "term_removed", "cancelled_after"),
    *("earlier_cancellations", "rejoin_ended", "freezes", "event_sequence"),
)
_RANKS = known_headers(*_FIELDS)


class Columns:
    def __init__(self, chosen: Mapping[str, str]) -> None:
        """`chosen` maps a field to a header, or to nothing if its column is to be ignored."""
        if unknown := chosen.keys() - _FIELDS:
            raise InvalidInput(f"{min(unknown)!r} is not one of the fields {', '.join(_FIELDS)}")
        self._chosen = {field: fold(header) for field, header in chosen.items()}

    def score(self, row: list[str]) -> int:
        """Count the cells of a row that are known or chosen headers."""
        return sum(
            bool(cell and (_rank(cell) or fold(cell) in self._chosen.values())) for cell in row
        )

    def locate(self, header: list[str]) -> dict[str, int]:
        """Return each field's column number. Raises if two headers fit a field equally well."""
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
