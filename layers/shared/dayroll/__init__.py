"""Runs each tenant's daily work at its own midnight, and keeps a ledger of which run is current.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that a function's
cold start loads only the features that it needs.
"""

import logging

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

logging.getLogger("dayroll").addHandler(logging.NullHandler())
