"""Lists that are read a page at a time, and following their cursors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from dayroll.errors import InvalidInput

T = TypeVar("T")
U = TypeVar("U")

MAX_PAGE = 1000


@dataclass(frozen=True)
class Page(Generic[T]):
    """Part of a list. There may be more while `cursor` is set, even if `items` is empty."""

    items: list[T]
    cursor: str | None

    def map(self, convert: Callable[[T], U]) -> "Page[U]":
        """Return the same page with each item converted."""
        return Page([convert(item) for item in self.items], self.cursor)


class PageReader(Protocol[T]):
    """A function that takes `cursor=` and returns the page there; None asks for the first."""

    def __call__(self, *, cursor: str | None) -> Page[T]: ...


def pages(read: PageReader[T], cursor: str | None = None) -> Iterator[Page[T]]:
    """Follow cursors to the end, reading each page when it is asked for."""
    yield (page := read(cursor=cursor))
    while page.cursor is not None:
        yield (page := read(cursor=page.cursor))


def every(read: PageReader[T], cursor: str | None = None) -> Iterator[T]:
    """Yield the items of all pages, as in `every(partial(app.memberships.page, "gym-1"))`."""
    return (item for page in pages(read, cursor) for item in page.items)


def check_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"limit must be from 1 to {MAX_PAGE}")
    return limit
