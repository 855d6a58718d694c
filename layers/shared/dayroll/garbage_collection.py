"""Keeping Python's garbage collector out of a process's start.

Imports make about 200,000 objects and free few. Looking for garbage among them would take a tenth
of a cold start.
"""

import gc

_HELD_OFF = 300_000


def hold_off() -> None:
    gc.set_threshold(_HELD_OFF)


def resume() -> None:
    """End a `hold_off`. Later collections pass over what exists now, which is mostly modules."""
    if gc.get_threshold()[0] == _HELD_OFF:
        gc.freeze()
        gc.set_threshold(50_000)
