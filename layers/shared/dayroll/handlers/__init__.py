"""The Lambda handlers of the dispatcher and the consumer."""

import gc

# By default Python looks for garbage after every few hundred new objects. Imports make many and
# free few, so that takes about a twentieth of a cold start.
gc.set_threshold(20_000)
