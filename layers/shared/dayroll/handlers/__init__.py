"""The Lambda handlers of the dispatcher and the consumer."""

import gc

# Imports make about 200,000 objects and free few, and looking for garbage among them would take a
# tenth of a cold start. `base.Handler` lowers this threshold again after its first invocation.
gc.set_threshold(300_000)
