"""Telling this machine's addresses from all others."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether a URL's host is `localhost` or a loopback address. No name is looked up."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
