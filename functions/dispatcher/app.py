"""Each minute: queue what is due, and send the events that are still unpublished."""

from dayroll import Dispatcher

handler = Dispatcher()
