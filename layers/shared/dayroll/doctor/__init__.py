"""Checking a deployed stack from outside, with the caller's own credentials."""
