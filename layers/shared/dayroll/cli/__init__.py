"""The `dayroll` command."""
