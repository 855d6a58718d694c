"""The routes. Each calls one use case."""
