"""People, as opposed to their memberships: blocks, data requests and erasure."""
