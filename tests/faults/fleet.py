"""A stack as Lambda runs it: a tick each minute, and a bounded number of consumers."""

import json
from collections import deque
from contextlib import ExitStack, closing

from dayroll import Consumer, Dayroll, Dispatcher
from dayroll.backend import Backend
from dayroll.local.invocation import Context, queue_event
from tests.faults.timelines import SimulatedTime
from tests.support import wire

DELAY = 0.005  # Of each request, in seconds.


class Fleet(ExitStack):
    """Runs a sandbox's stack on `clock`. `answer` sees each call, as for `intercepted`.

    Messages are taken in the order in which they were sent. `app` is a client on the same clock.
    """

    def __init__(self, box, clock, jobs=(), answer=lambda call: None, consumers=5):
        super().__init__()
        self.box, self.clock, self.metrics = box, clock, []
        self._jobs, self._answer, self._consumers = jobs, answer, consumers
        self._queue, self._stopping = deque(), False
        self.app = Dayroll(self._backend())

    def run(self, main, *others):
        """Run the stack until `main` returns, repeatedly calling each of `others` meanwhile."""
        dispatcher = Dispatcher(self._backend(), self.metrics.append)

        def tick():
            dispatcher({}, Context("Dispatcher", self.clock))
            self._queue.extend(self.box.take_messages())
            self._sleep(60 - self.clock.seconds() % 60)

        def consumer():
            handler = Consumer(self._jobs, self._backend(), self.metrics.append, self._consumers)

            def take_one():
                try:
                    message = self._queue.popleft()
                except IndexError:
                    return self.clock.sleep(self._poll)
                return handler(queue_event(message), Context("Consumer", self.clock))

            return take_one

        def until_main_returns():
            try:
                main()
            finally:
                self._stopping = True

        def repeating(step):
            def repeat():
                while not self._stopping:
                    step()

            return repeat

        self._stopping = False
        steps = [tick, *(consumer() for _ in range(self._consumers)), *others]
        self.clock.run([until_main_returns, *map(repeating, steps)])

    def wait_until(self, condition, minutes, every_seconds=10):
        """Sleep until a condition holds, and return whether it did in time."""
        limit = self.clock.seconds() + 60 * minutes
        while not (holds := condition()) and self.clock.seconds() < limit:
            self.clock.sleep(every_seconds)
        return holds

    def metric(self, name):
        return [value for line in self.metrics for value in json.loads(line).get(name, [])]

    @property
    def _poll(self):
        return 1 if isinstance(self.clock, SimulatedTime) else 0.02

    def _sleep(self, seconds):
        until = self.clock.seconds() + seconds
        while not self._stopping and (left := until - self.clock.seconds()) > 0:
            self.clock.sleep(min(left, 10 * self._poll))

    def _backend(self):
        """Each process has clients of its own."""
        threads = {"workers": 1} if isinstance(self.clock, SimulatedTime) else {}
        aws = self.box.backend.aws
        backend = Backend(aws.stack, aws.session, self.clock, **threads)
        self.enter_context(closing(backend.aws))

        def delayed(call):
            self.clock.sleep(DELAY)
            return self._answer(call)

        self.enter_context(wire.intercepted(Dayroll(backend), delayed, sleep=self.clock.sleep))
        return backend
