"""The ways in which the ledger says no."""

from dayroll.errors import Conflict, DayrollError, NotFound


class BatchEnded(Conflict):
    """The batch is no longer running."""


class BatchAbandoned(BatchEnded):
    """A later start or a rollback took the key over."""


class Fenced(Conflict):
    """A condition that the caller added to the transaction failed."""


class OutputMissing(NotFound):
    """The batch never wrote this output, or it has expired."""


class UpstreamError(DayrollError):
    """The named batch cannot be an upstream."""


class UpstreamNotFound(UpstreamError, NotFound):
    pass


class NoCurrentUpstream(UpstreamError, NotFound):
    pass


class UpstreamFailed(UpstreamError):
    pass


class UpstreamRunning(UpstreamError):
    pass


class UpstreamPartial(UpstreamError):
    pass


class UpstreamAbandoned(UpstreamError):
    pass


class UpstreamNotCurrent(UpstreamError):
    pass


class UpstreamOfAnotherTenant(UpstreamError):
    pass


class UpstreamOfAnotherDay(UpstreamError):
    pass


class UpstreamOfAnotherStage(UpstreamError):
    pass
