"""Runs queued occurrences. The sweep and the purge are built in; list any other job here."""

from dayroll import Consumer
from dayroll.brink import orders

handler = Consumer(jobs=[orders])
