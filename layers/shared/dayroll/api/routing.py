"""Declaring a route with the role that it needs, and finding the route of a request."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver

from dayroll.api.grants import Role
from dayroll.api.schemas import ErrorReply
from dayroll.app import Dayroll
from dayroll.errors import DayrollError, NotFound
from dayroll.ids import ROUTE_WORDS

F = TypeVar("F", bound=Callable[..., Any])

WORKSPACE = "/workspaces/<tenant_id>"

resolver = APIGatewayHttpResolver(enable_validation=True)

_WITH_IDS = re.compile(
    rf"(/workspaces/[^/]+/(?:memberships|members)/)(.+?)(?:(/(?:{'|'.join(ROUTE_WORDS)}))(?:/(.+))?)?",
    re.DOTALL,
)
_ERRORS = {
    403: "The caller lacks the grant.",
    404: "It does not exist, or is another tenant's.",
    409: "The stored state forbids it.",
    422: "The request is malformed or past a limit.",
}


class MethodNotAllowed(DayrollError):
    def __init__(self, allowed: list[str]) -> None:
        super().__init__(f"this path takes {', '.join(allowed)}")
        self.allowed = allowed


class _Guard(NamedTuple):
    method: str
    path: re.Pattern[str]
    role: Role
    query: set[str]


_guards: list[_Guard] = []


def route(method: str, path: str, role: Role, status: int = 200) -> Callable[[F], F]:
    """Register a function. Its docstring and annotations become the OpenAPI operation."""

    def register(function: F) -> F:
        pattern = re.compile(re.sub(r"<(\w+)>", r"(?P<\1>[^/]+)", path))
        query = function.__annotations__.keys() - {"body", "return", *pattern.groupindex}
        _guards.append(_Guard(method, pattern, role, query))
        replies = {status: ("Done.", function.__annotations__["return"])}
        replies |= {code: (meaning, ErrorReply) for code, meaning in _ERRORS.items()}
        responses: Any = {
            code: {"description": meaning, "content": {"application/json": {"model": model}}}
            for code, (meaning, model) in replies.items()
        }
        resolver.route(
            path,
            method,
            summary=function.__doc__,
            description=f"Needs the {role.name.lower()} grant.",
            operation_id=function.__name__,
            responses=responses,
            status_code=status,
        )(function)
        return function

    return register


def canonical(raw_path: str) -> str:
    """The path with each id as one percent-encoded segment, whether or not it arrived decoded."""
    if match := _WITH_IDS.fullmatch(raw_path):
        prefix, first_id, word, second_id = match.groups()
        segments = [
            *prefix.split("/")[:-1],
            first_id,
            *filter(None, [word and word[1:], second_id]),
        ]
    else:
        segments = raw_path.split("/")
    return "/".join(quote(unquote(segment), safe="", errors="replace") for segment in segments)


def guard(method: str, path: str) -> tuple[Role, str | None, set[str]]:
    """The role that a request needs, the tenant that it is about, and the query it may have."""
    found = [(g, match) for g in _guards if (match := g.path.fullmatch(path))]
    for g, match in found:
        if g.method == method:
            tenant_id = match.groupdict().get("tenant_id")
            return g.role, tenant_id and unquote(tenant_id), g.query
    if found:
        raise MethodNotAllowed([g.method for g, _ in found])
    raise NotFound("there is no such route")


def app() -> Dayroll:
    found: Dayroll = resolver.context["app"]
    return found


def actor() -> str | None:
    found: str | None = resolver.context["actor"]
    return found
