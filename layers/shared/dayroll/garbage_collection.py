"""Keeping Python's garbage collector out of a process's start.

Imports make about 200,000 objects and free few. Looking for garbage among them would take a tenth
of a cold start.
"""

import gc


def hold_off() -> None:
    gc.set_threshold(300_000)


def resume() -> None:
    """Later collections pass over what exists now, which is mostly modules and clients."""
    gc.freeze()
    gc.set_threshold(20_000)
