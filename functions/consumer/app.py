"""Runs queued occurrences. The sweep and the purge are built in; list any other job here."""

from dayroll.brink import orders
from dayroll.handlers.consumer import Consumer

handler = Consumer(jobs=[orders])
