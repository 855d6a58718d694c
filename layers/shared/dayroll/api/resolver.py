"""Powertools' resolver, with every route and the replies to requests that match none."""

import logging

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response

from dayroll.api.errors import MethodNotAllowed, error_response
from dayroll.api.routes import (
    bad_days,
    batches,
    fleets,
    members,
    memberships,
    schedules,
    workspaces,
)
from dayroll.errors import NotFound
from dayroll.metrics import Metric

log = logging.getLogger("dayroll")

_METHODS = ("GET", "PUT", "POST", "DELETE", "PATCH", "HEAD", "OPTIONS")

resolver = APIGatewayHttpResolver()


def _refuse_other_methods(path: str, allowed: list[str]) -> None:
    """Powertools would answer 404 for a known path with the wrong method."""

    @resolver.route(path, [m for m in _METHODS if m not in allowed], include_in_schema=False)
    def refuse(**path_parameters: str) -> None:
        raise MethodNotAllowed(allowed)


@resolver.not_found
def _no_such_route(error: Exception) -> Response[str]:
    return error_response(NotFound("there is no such route"))


@resolver.exception_handler(Exception)  # type: ignore[untyped-decorator]
def _report_error(error: Exception) -> Response[str]:
    response = error_response(error)
    if response.status_code >= 500:
        log.error("request failed", exc_info=error)
        resolver.context["backend"].metrics.add(Metric.API_ERRORS)
    return response


for _router in (
    routes.router
    for routes in (bad_days, batches, fleets, members, memberships, schedules, workspaces)
):
    resolver.include_router(_router)
    for _path, _allowed in _router.methods_by_path.items():
        _refuse_other_methods(_path, _allowed)
