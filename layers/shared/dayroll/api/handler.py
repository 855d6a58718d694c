"""The HTTP API's Lambda handler."""

import threading
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from dayroll.api.grants import Caller
from dayroll.api.paths import canonical_path
from dayroll.api.resolver import resolver
from dayroll.app import Dayroll
from dayroll.backend import Backend
from dayroll.handlers.base import Handler

# The resolver keeps the request that it is serving on its class, and the console calls on threads.
_resolver_lock = threading.Lock()


class Api(Handler):
    """The Lambda handler behind the HTTP API's gateway: `Api()`."""

    _app: Dayroll | None = None

    def _handle(
        self, backend: Backend, event: dict[str, Any], context: LambdaContext
    ) -> dict[str, Any]:
        self._app = self._app or Dayroll(backend)
        request = event | {"rawPath": canonical_path(event["rawPath"])}
        with _resolver_lock:
            resolver.context.update(app=self._app, backend=backend, caller=Caller.of(event))
            response = resolver.resolve(request, context)
        response["headers"]["Cache-Control"] = "no-store"
        return response
