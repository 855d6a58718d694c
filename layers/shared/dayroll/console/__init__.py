"""The operators' page, served on loopback in front of the API function."""
