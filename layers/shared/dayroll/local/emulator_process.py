"""The emulator's process, which `emulator.py` starts as a script: ministack, made quicker."""

import gc
import os
import signal
import threading
from functools import lru_cache

from ministack import app
from ministack.services import dynamodb


def _stop_with_parent() -> None:
    """Standard input closes however the parent dies."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _parse_each_expression_once() -> None:
    """ministack parses a query's condition again for each item in the partition.

    These functions depend only on the expression, so caching them changes no reply. They are
    private, which is one reason that ministack's version is pinned.
    """
    remember = lru_cache(maxsize=1024)
    dynamodb._tokenize = remember(dynamodb._tokenize)
    dynamodb._condition_syntax_error = remember(dynamodb._condition_syntax_error)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    _parse_each_expression_once()
    gc.set_threshold(50_000)  # By default, the collector keeps walking over every stored item.
    app.main()
