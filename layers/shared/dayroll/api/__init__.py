"""The HTTP API, behind the gateway's JWT authorizer."""

import dayroll.handlers  # noqa: F401 (it tunes the garbage collector before the heavy imports)
