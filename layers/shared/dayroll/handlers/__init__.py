"""The Lambda handlers of the dispatcher and the consumer."""

from dayroll import garbage_collection

garbage_collection.hold_off()  # `base.Handler` resumes it when it is first invoked.
