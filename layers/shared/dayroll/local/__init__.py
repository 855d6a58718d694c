"""A throwaway stack on loopback, for tests, trials and simulations."""

from dayroll.local.box import Sandbox, sandbox

__all__ = ["Sandbox", "sandbox"]
