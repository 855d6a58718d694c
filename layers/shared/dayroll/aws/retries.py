"""The one retry loop, for conflicts and throttling that the SDK leaves to its callers."""

import random
from collections.abc import Iterator

from dayroll.clock import Clock
from dayroll.errors import Unavailable

TRIES = 16  # The waits between 16 tries add up to about five seconds.


def retries(clock: Clock, doing: str, tries: int = TRIES) -> Iterator[int]:
    """Yield try numbers from 1, with a jittered wait between them. Leave the loop on success.

    Raises Unavailable, whose message includes `doing`, if the loop goes on after the last try.
    """
    yield 1
    for number in range(2, tries + 1):
        clock.sleep(random.uniform(0, min(1.0, 0.005 * 2**number)))
        yield number
    raise Unavailable(f"gave up {doing} after {tries} tries")
