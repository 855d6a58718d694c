"""Jobs' credentials, in Secrets Manager under a prefix that only the consumer may read."""

import json
from collections.abc import Mapping

from dayroll.aws.clients import Aws
from dayroll.errors import NotFound
from dayroll.ids import check_name, stable_id


class Secrets:
    """Each workspace's credentials for its jobs, as `app.secrets`."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws

    def put(self, tenant_id: str, name: str, values: Mapping[str, str]) -> None:
        """Create or replace a secret, which a stage reads with `run.secret(name)`."""
        client, secret = self._aws.secrets, self._id(tenant_id, name)
        try:
            client.create_secret(Name=secret, SecretString=json.dumps(values))
        except client.exceptions.ResourceExistsException:
            client.put_secret_value(SecretId=secret, SecretString=json.dumps(values))

    def get(self, tenant_id: str, name: str) -> dict[str, str]:
        """Read a secret, or raise NotFound."""
        client = self._aws.secrets
        try:
            reply = client.get_secret_value(SecretId=self._id(tenant_id, name))
        except client.exceptions.ResourceNotFoundException:
            raise NotFound(f"workspace {tenant_id!r} has no secret {name!r}") from None
        return dict(json.loads(reply["SecretString"]))

    def _id(self, tenant_id: str, name: str) -> str:
        # Secret names are ASCII. No name holds "=", so a digest cannot meet a plain name.
        parts = (check_name("tenant_id", tenant_id), check_name("secret name", name))
        safe = [part if part.isascii() else f"={stable_id(part)}" for part in parts]
        return "/".join([self._aws.stack.stack_name, "jobs", *safe, "value"])
