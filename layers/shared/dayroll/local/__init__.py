"""A throwaway stack on loopback, for tests, trials and simulations.

The sandbox loads on first use, so that a command that only connects to a sandbox loads no handler.
"""

from typing import TYPE_CHECKING

import lazy_loader  # type: ignore[import-untyped]

from dayroll.api.calls import ApiReply

if TYPE_CHECKING:
    from dayroll.local.box import Sandbox, sandbox

__all__ = ["ApiReply", "Sandbox", "sandbox"]
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"box": ["Sandbox", "sandbox"]})
