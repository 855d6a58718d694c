"""The retry loop for conflicts and lost races, which the SDK leaves to its callers."""

import random
from collections.abc import Iterator

from dayroll.aws.deadlines import seconds_left
from dayroll.clock import Clock
from dayroll.errors import Unavailable

TRIES = 16  # The waits between 16 tries add up to about five seconds.
_QUICK_TRIES = 3  # These are milliseconds apart, so they are made even past the deadline.


def retries(clock: Clock, doing: str, tries: int = TRIES) -> Iterator[int]:
    """Yield try numbers from 1, with a jittered wait between them. Leave the loop on success.

    Raises Unavailable, whose message includes `doing`, if the loop goes on after the last try or
    the deadline.
    """
    yield 1
    for number in range(2, tries + 1):
        wait = random.uniform(0, min(1.0, 0.005 * 2**number))
        if number > _QUICK_TRIES and wait > seconds_left():
            raise Unavailable(f"ran out of time {doing}")
        clock.sleep(wait)
        yield number
    raise Unavailable(f"gave up {doing} after {tries} tries")
