"""Clocks on which several processes run side by side: in real time, or in simulated time."""

import heapq
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from itertools import count

from dayroll.clock import Clock


class RealTime(Clock):
    """Starts at `start` and runs with the wall clock."""

    def __init__(self, start):
        self._start, self._began = start, time.monotonic()

    def seconds(self):
        return time.monotonic() - self._began

    def now(self):
        return self._start + timedelta(seconds=int(self.seconds()))

    def run(self, processes):
        with ThreadPoolExecutor(len(processes)) as pool:
            for done in [pool.submit(process) for process in processes]:
                done.result()


class SimulatedTime(RealTime):
    """One process runs at a time, until it sleeps. The clock then jumps to the next one's waking.

    Each process must be a single thread.
    """

    def __init__(self, start):
        self._start, self._seconds, self._sleepers, self._order = start, 0.0, [], count()

    def seconds(self):
        return self._seconds

    def sleep(self, seconds):
        woken = self._set_alarm(seconds)
        self._wake_next()
        woken.wait()

    def run(self, processes):
        def in_turn(process, woken):
            woken.wait()
            try:
                process()
            finally:
                self._wake_next()

        started = [partial(in_turn, process, self._set_alarm(0)) for process in processes]
        self._wake_next()
        super().run(started)

    def _set_alarm(self, seconds):
        woken = threading.Event()
        heapq.heappush(self._sleepers, (self._seconds + seconds, next(self._order), woken))
        return woken

    def _wake_next(self):
        if self._sleepers:
            self._seconds, _, woken = heapq.heappop(self._sleepers)
            woken.set()
