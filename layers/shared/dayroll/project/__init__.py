"""A user's own SAM project: writing it, updating it, and building its layer."""
