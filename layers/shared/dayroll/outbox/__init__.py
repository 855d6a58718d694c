"""Events: recorded with the change that causes them, then delivered at least once."""
