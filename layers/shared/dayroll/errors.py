"""What can go wrong, by whose fault it is."""


class DayrollError(Exception):
    """Something that the caller can put right."""


class InvalidInput(DayrollError, ValueError):
    """A value is malformed or past a limit."""


class NotFound(DayrollError):
    """The named thing does not exist."""


class Conflict(DayrollError):
    """The request is well formed, but the stored state forbids it."""


class Unavailable(Exception):
    """AWS kept refusing, or other writers kept winning. The same call may be repeated."""
