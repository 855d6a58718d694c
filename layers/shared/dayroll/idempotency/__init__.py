"""Replies kept for a day, so that a repeated request gets its first answer."""
