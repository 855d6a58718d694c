"""The errors that every feature shares."""


class DayrollError(Exception):
    """Something that the caller can put right. The HTTP API reports it under its `code`."""

    code = "dayroll_error"


class InvalidInput(DayrollError, ValueError):
    """A value is malformed or past a limit."""

    code = "invalid_input"


class NotFound(DayrollError):
    """The named thing does not exist."""

    code = "not_found"


class Conflict(DayrollError):
    """The request is well formed, but the stored state forbids it."""

    code = "conflict"


class Unavailable(Exception):
    """AWS kept refusing, or other writers kept winning. The same call may be repeated."""


class Throttled(Unavailable):
    """DynamoDB kept throttling for as long as the caller could wait."""

    def __str__(self) -> str:
        return "DynamoDB is throttling requests; what was done is kept, and it is safe to repeat"


class UnreadableRecord(ValueError):
    """A stored record is damaged, or is in a later format than this release knows."""

    code = "unreadable_record"

    def __init__(self, message: str, *, later_format: bool = False) -> None:
        super().__init__(message)
        self.later_format = later_format


def error_text(error: BaseException | str, max_bytes: int = 4096) -> str:
    """Turn any error into valid text of bounded size, so that recording a failure cannot fail."""
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace")[:max_bytes].decode(errors="ignore")
