"""Who is calling, and what they may do. Whatever is not understood grants nothing."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from dayroll.errors import DayrollError, NotFound

# The gateway flattens a list of groups into words, so a bare "operator" could be part of any name.
OPERATOR_GRANT = "operator:*"
_SCOPE_CLAIMS = ("scope", "scp")
_SCOPE_PREFIX = "dayroll/"  # Cognito puts this before each scope of the resource server "dayroll".


class Role(IntEnum):
    READER = 1
    STAFF = 2
    OPERATOR = 3


class Forbidden(DayrollError):
    code = "forbidden"


def claim_names() -> list[str]:
    return [name.strip() for name in os.environ.get("DAYROLL_GRANTS_CLAIM", "grants").split(",")]


@dataclass(frozen=True)
class Caller:
    subject: str | None
    grants: frozenset[str]

    @classmethod
    def of(cls, event: Mapping[str, Any]) -> "Caller":
        authorizer = event["requestContext"].get("authorizer") or {}
        claims = (authorizer.get("jwt") or {}).get("claims") or {}
        subject = claims.get("sub")
        grants = frozenset(grant for name in claim_names() for grant in _grants_in(claims, name))
        return cls(subject[:256] if isinstance(subject, str) else None, grants)

    def require(self, needed: Role, tenant_id: str | None) -> None:
        """Raise Forbidden; or NotFound, so as not to reveal another tenant's workspace."""
        if OPERATOR_GRANT in self.grants:
            return
        held = [
            role
            for role in (Role.READER, Role.STAFF)
            if self.grants & {f"{role.name.lower()}:{name}" for name in (tenant_id, "*")}
        ]
        if tenant_id and not held and any(g.startswith(("reader:", "staff:")) for g in self.grants):
            raise NotFound(f"there is no workspace {tenant_id!r}")
        if not tenant_id or max(held, default=0) < needed:
            grant = (
                OPERATOR_GRANT
                if needed is Role.OPERATOR or not tenant_id
                else f"{needed.name.lower()}:{tenant_id}"
            )
            raise Forbidden(f"this needs the grant {grant}")


def _grants_in(claims: Mapping[str, Any], name: str) -> Iterable[str]:
    """A scope of another resource server keeps its prefix, and so matches no grant."""
    names = _grant_names(claims.get(name))
    return (n.removeprefix(_SCOPE_PREFIX) for n in names) if name in _SCOPE_CLAIMS else names


def _grant_names(claim: object) -> frozenset[str]:
    """The gateway may pass an array as it is, as JSON, or as one string: "[a b]"."""
    if isinstance(claim, str):
        try:
            claim = (
                json.loads(claim)
                if claim.startswith('["')
                else re.split(r"[ ,]+", _without_brackets(claim))
            )
        except ValueError:
            return frozenset()
    names = claim if isinstance(claim, list) else []
    return frozenset(name for name in names if isinstance(name, str))


def _without_brackets(claim: str) -> str:
    return claim[1:-1] if claim.startswith("[") and claim.endswith("]") else claim
