"""The routes. Each calls one use case."""

from dayroll.api.routes import batches, memberships, schedules, workspaces

__all__ = ["batches", "memberships", "schedules", "workspaces"]
