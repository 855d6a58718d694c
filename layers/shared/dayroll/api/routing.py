"""Powertools' router, with a decorator that gives every route the same middleware and errors."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from dayroll.api import middleware
from dayroll.api.errors import ErrorReply
from dayroll.api.grants import Caller, Role
from dayroll.backend import Backend

if TYPE_CHECKING:
    from dayroll.app import Dayroll

F = TypeVar("F", bound=Callable[..., Any])

WORKSPACE = "/workspaces/<tenant_id>"

_ERRORS = {
    403: "The caller lacks the grant.",
    404: "It does not exist, or is another tenant's.",
    409: "The stored state forbids it.",
    422: "The request is malformed or past a limit.",
}


class Router(APIGatewayHttpRouter):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.methods_by_path: dict[str, list[str]] = {}

    @property
    def backend(self) -> Backend:
        backend: Backend = self.context["backend"]
        return backend

    @property
    def app(self) -> "Dayroll":
        app: Dayroll = self.context["get_app"]()
        return app

    @property
    def actor(self) -> str | None:
        """The subject of the caller's token."""
        caller: Caller = self.context["caller"]
        return caller.subject

    def operation(self, method: str, path: str, role: Role, status: int = 200) -> Callable[[F], F]:
        """Register a route. Its function's docstring and annotations describe it in OpenAPI."""

        def register(function: F) -> F:
            self.methods_by_path.setdefault(path, []).append(method)
            replies = {status: ("Done.", function.__annotations__["return"])}
            replies |= {code: (meaning, ErrorReply) for code, meaning in _ERRORS.items()}
            responses: Any = {
                code: {"description": meaning, "content": {"application/json": {"model": model}}}
                for code, (meaning, model) in replies.items()
            }
            return self.route(
                path,
                method,
                summary=function.__doc__,
                description=f"Needs the {role.name.lower()} grant.",
                operation_id=function.__name__,
                responses=responses,
                status_code=status,
                middlewares=middleware.for_role(role),
            )(function)

        return register
