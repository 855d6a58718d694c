"""Tenants: their zone, grace days and reminder days."""
