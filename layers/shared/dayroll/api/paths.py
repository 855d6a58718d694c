"""Ids in paths. They may hold a "/", and the gateway may have decoded it before the function."""

import re
from urllib.parse import quote, unquote

from dayroll.ids import ROUTE_WORDS

_WITH_IDS = re.compile(
    rf"(/workspaces/[^/]+/(?:memberships|members)/)(.+?)(?:(/(?:{'|'.join(ROUTE_WORDS)}))(?:/(.+))?)?",
    re.DOTALL,
)


def canonical_path(raw_path: str) -> str:
    """Return the path with each id as one percent-encoded segment, however it arrived."""
    if match := _WITH_IDS.fullmatch(raw_path):
        prefix, first_id, word, second_id = match.groups()
        segments = [
            *prefix.split("/")[:-1],
            first_id,
            *filter(None, [word and word[1:], second_id]),
        ]
    else:
        segments = raw_path.split("/")
    return "/".join(quote(unquote(segment), safe="", errors="replace") for segment in segments)
