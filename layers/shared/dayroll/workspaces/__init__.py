"""Tenants: their settings, amnesties and events, and the log of their bulk changes."""
