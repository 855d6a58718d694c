"""Reading a GetOrders reply as a stream, one order in memory at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

from lxml import etree

from dayroll.brink.server import BrinkError

_RESULT = ["GetOrdersResult", "GetOrdersResponse", "Body", "Envelope"]
_CODES = {"1": "unknown error", "2": "invalid request", "3": "unavailable", "4": "access denied"}


def local_name(element: etree._Element) -> str:
    """Namespaces vary from server to server, so they are ignored."""
    return str(element.tag).rpartition("}")[2]


def orders(reply: IO[bytes]) -> Iterator[etree._Element]:
    """Yield each Order. Raises BrinkError, perhaps after the last, unless the call succeeded."""
    code = None
    found = etree.iterparse(
        reply,
        tag=["{*}Order", "{*}ResultCode", "{*}Fault"],
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        for _, element in found:
            if element.getroottree().docinfo.doctype:
                raise BrinkError("the reply has a DOCTYPE, which SOAP forbids")
            path = [local_name(e) for e in (element, *element.iterancestors())]
            if path == ["Fault", "Body", "Envelope"]:
                raise BrinkError("the server answered with a SOAP fault")
            if path == ["ResultCode", *_RESULT]:
                code = (element.text or "").strip()
            elif path == ["Order", "Orders", *_RESULT]:
                if len(element):
                    yield element
                element.clear()
                if (before := element.getprevious()) is not None:
                    next(element.iterancestors()).remove(before)
    except etree.XMLSyntaxError as error:
        raise BrinkError(f"the reply is cut off or is not XML, at line {error.lineno}") from None
    if not code:
        raise BrinkError("the reply has no result code")
    if code != "0":
        meaning = f"{code} ({_CODES[code]})" if code in _CODES else "that is not known"
        raise BrinkError(f"the server answered with result code {meaning}")
