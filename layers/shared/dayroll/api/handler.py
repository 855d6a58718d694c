"""The API function: authorize, replay or resolve, and give every error one shape."""

import base64
import hashlib
import json
import logging
import re
import threading
from typing import Any, NoReturn

import msgspec
from aws_lambda_powertools.event_handler.openapi.exceptions import RequestValidationError
from aws_lambda_powertools.utilities.typing import LambdaContext
from botocore.exceptions import BotoCoreError, ClientError

from dayroll.api import routes  # noqa: F401 (importing them registers them)
from dayroll.api.grants import Caller, Forbidden
from dayroll.api.routing import MethodNotAllowed, canonical, guard, resolver
from dayroll.app import Dayroll
from dayroll.errors import Conflict, DayrollError, InvalidInput, NotFound, Unavailable
from dayroll.handlers.base import Handler
from dayroll.idempotency.records import Reply
from dayroll.ids import SYSTEM_TENANT, check_tenant
from dayroll.tally import Metric

log = logging.getLogger("dayroll")

MAX_BODY_BYTES = 64 * 1024

_STATUSES: dict[type[Exception], int] = {
    Forbidden: 403,
    NotFound: 404,
    MethodNotAllowed: 405,
    Conflict: 409,
    DayrollError: 422,
    Unavailable: 503,
    BotoCoreError: 503,
    ClientError: 503,
    Exception: 500,
}
_resolving = threading.Lock()  # The resolver keeps the request that it is serving on its class.


class Api(Handler):
    def handle(self, app: Dayroll, event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
        headers = {"Content-Type": "application/json", "Cache-Control": "no-store"}
        try:
            reply = _answer(app, event, context)
        except Exception as error:
            reply = error_reply(error)
            if reply.status >= 500:
                log.exception("request failed")
                app.tally.add(Metric.API_ERRORS)
            if isinstance(error, MethodNotAllowed):
                headers["Allow"] = ", ".join(error.allowed)
        return {"statusCode": reply.status, "headers": headers, "body": reply.body}


def error_reply(error: Exception) -> Reply:
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    if status < 500:
        code, message = re.sub("(?<=.)([A-Z])", r"_\1", type(error).__name__).lower(), str(error)
    else:
        code = "unavailable" if status == 503 else "internal"
        message = "the request may or may not have taken effect, and is safe to repeat"
    return Reply(status, json.dumps({"error": {"code": code, "message": message}}))


def _answer(app: Dayroll, event: dict[str, Any], context: LambdaContext) -> Reply:
    method, path = event["requestContext"]["http"]["method"], canonical(event["rawPath"])
    role, tenant_id, parameters = guard(method, path)
    caller = Caller.of(event)
    caller.require(role, tenant_id)
    if tenant_id == SYSTEM_TENANT:
        caller.require(role, None)
    if unknown := set(event.get("queryStringParameters") or ()) - parameters:
        raise InvalidInput(f"this route has no query parameter {min(unknown)!r:.80}")
    body = _body(event)

    def resolve() -> Reply:
        request = {"rawPath": path, "body": body, "isBase64Encoded": False, "headers": {}}
        with _resolving:
            resolver.context.update(app=app, actor=caller.subject)
            response = resolver.resolve(event | request, context)
        return Reply(int(response["statusCode"]), response["body"])

    key = (event.get("headers") or {}).get("idempotency-key")
    if key is None or method == "GET":
        return resolve()
    fingerprint = hashlib.sha256(f"{method} {path} {body}".encode()).hexdigest()
    return app.idempotency.once(check_tenant(tenant_id or SYSTEM_TENANT), key, fingerprint, resolve)


def _body(event: dict[str, Any]) -> str:
    """The body as JSON in one spelling, whatever its Content-Type says."""
    raw = event.get("body") or ""
    data = base64.b64decode(raw) if event.get("isBase64Encoded") else raw.encode(errors="replace")
    if len(data) > MAX_BODY_BYTES:
        raise InvalidInput(f"the body is larger than {MAX_BODY_BYTES} bytes")
    try:
        return msgspec.json.encode(msgspec.json.decode(data or b"null"), order="sorted").decode()
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None


def _invalid(error: RequestValidationError) -> NoReturn:
    problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
    raise InvalidInput("; ".join(problems).replace("Value error, ", ""))


resolver.exception_handler(RequestValidationError)(_invalid)
