"""The ledger: every attempt at a stage of a tenant's day, and which one is current."""
