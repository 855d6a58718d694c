"""Runs queued work. The sweep is built in; list your own jobs here."""

from headcount import headcount

from dayroll import Consumer

handler = Consumer(jobs=[headcount])
