"""A throwaway stack on loopback, for tests, trials and simulations."""

from dayroll.api.calls import ApiReply
from dayroll.local.box import Sandbox, sandbox

__all__ = ["ApiReply", "Sandbox", "sandbox"]
