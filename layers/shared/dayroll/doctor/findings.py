"""What a check finds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from botocore.exceptions import BotoCoreError, ClientError

from dayroll.errors import DayrollError, Unavailable, UnreadableRecord


@dataclass(frozen=True)
class Finding:
    check: str
    outcome: Literal["passed", "failed", "not checked"]
    detail: str
    mend: str | None = None


class Failed(Exception):
    """A check raises this with what is wrong, and how to mend it."""

    def __init__(self, detail: str, mend: str) -> None:
        self.detail, self.mend = detail, mend


class CannotTell(Failed):
    """A check raises this if it has no evidence either way."""


def finding(check: str, look: Callable[[], str]) -> Finding:
    """Make one check. It passes only if `look` returns, with a sentence on what it saw."""
    try:
        return Finding(check, "passed", look())
    except Failed as error:
        outcome: Literal["failed", "not checked"]
        outcome = "not checked" if isinstance(error, CannotTell) else "failed"
        return Finding(check, outcome, error.detail, error.mend)
    except (BotoCoreError, ClientError, DayrollError, Unavailable, UnreadableRecord) as error:
        mend = "If that is a refusal, allow the call for your own credentials. Then check again."
        return Finding(check, "not checked", str(error), mend)
