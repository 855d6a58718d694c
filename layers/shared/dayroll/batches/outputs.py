"""A batch's files in S3. They lie under its id, so no other attempt can damage them."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing
from tempfile import TemporaryFile
from typing import IO, cast

from dayroll.aws.parallel import parallel_map
from dayroll.backend import Backend
from dayroll.batches.batch import Batch
from dayroll.batches.errors import BatchEnded, OutputMissing
from dayroll.batches.store import BatchStore
from dayroll.errors import InvalidInput, Unavailable
from dayroll.ids import check_id

Data = bytes | str | IO[bytes]

EXPIRING_TAG = "expires=true"  # The bucket's lifecycle rule deletes objects with this tag.


class Outputs:
    """The files of one batch, which is `.batch`. They are read-only once it has ended."""

    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._backend, self._bucket, self.batch = backend, backend.aws.stack.bucket_name, batch

    def write(self, name: str, data: Data, *, expires: bool = False) -> None:
        """Store bytes, text as UTF-8, or a binary file from its present position.

        Raises BatchEnded unless the batch is running.
        """
        key = self._key(name)
        head, _ = BatchStore(self._backend.table).head(self.batch.key)
        if head.running is None or head.running.batch_id != self.batch.batch_id:
            raise BatchEnded(
                f"batch {self.batch.batch_id} of {self.batch.key} is not running, "
                "so its outputs are read-only"
            )
        with ExitStack() as temporary:
            body = data.encode() if isinstance(data, str) else data
            if not isinstance(body, bytes | bytearray) and (not body.seekable() or body.tell()):
                # botocore retries from byte 0 of a file, wherever the first try began.
                copy = temporary.enter_context(TemporaryFile())
                shutil.copyfileobj(body, copy)
                copy.seek(0)
                body = copy
            tagging = EXPIRING_TAG if expires else "expires=false"
            self._backend.aws.s3.put_object(
                Bucket=self._bucket, Key=key, Body=body, Tagging=tagging
            )

    def open(self, name: str) -> IO[bytes]:
        """Return a stream of the output, for the caller to close. Raises OutputMissing."""
        s3 = self._backend.aws.s3
        try:
            body = s3.get_object(Bucket=self._bucket, Key=self._key(name))["Body"]
        except s3.exceptions.NoSuchKey:
            raise OutputMissing(
                f"{name} of batch {self.batch.batch_id} has expired or was never written; "
                f"rerun {self.batch.key}",
                self.batch.batch_id,
            ) from None
        return cast("IO[bytes]", body)

    def read(self, name: str) -> bytes:
        """Return the whole output. Raises OutputMissing."""
        with closing(self.open(name)) as stream:
            return stream.read()

    def _key(self, name: str) -> str:
        if {"", ".", ".."} & set(check_id("output name", name, 256).split("/")):
            raise InvalidInput(f"output name {name!r} must be a plain relative path")
        return _prefix(self.batch) + name


def inherit_outputs(backend: Backend, batch: Batch, tries: Sequence[Batch]) -> None:
    """Copy into a resumed batch each output that it lacks, from the latest try that has it.

    `tries` is the batch's whole lineage, oldest first. A copy keeps its tag, and so its expiry.
    """
    s3, bucket = backend.aws.s3, backend.aws.stack.bucket_name
    newest_holder: dict[str, str] = {}
    for prefix in map(_prefix, tries):
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            names = (found["Key"].removeprefix(prefix) for found in page.get("Contents", []))
            newest_holder |= dict.fromkeys(names, prefix)

    def copy(name: str) -> None:
        if newest_holder[name] != _prefix(batch):
            key, source = _prefix(batch) + name, newest_holder[name] + name
            s3.copy_object(Bucket=bucket, Key=key, CopySource={"Bucket": bucket, "Key": source})

    parallel_map(copy, newest_holder, backend.aws.workers)


def delete_some_outputs(backend: Backend, tenant_id: str) -> bool:
    """Delete up to 1,000 of a tenant's objects. Returns whether any were found."""
    s3, bucket = backend.aws.s3, backend.aws.stack.bucket_name
    if found := s3.list_objects_v2(Bucket=bucket, Prefix=f"{tenant_id}/").get("Contents"):
        reply = s3.delete_objects(
            Bucket=bucket, Delete={"Objects": [{"Key": o["Key"]} for o in found]}
        )
        if errors := reply.get("Errors"):  # S3 reports these under HTTP 200.
            raise Unavailable(
                f"{len(errors)} objects could not be deleted: {errors[0].get('Code')}"
            )
    return bool(found)


def _prefix(batch: Batch) -> str:
    return f"{batch.tenant_id}/{batch.business_date}/{batch.pipeline_stage}/{batch.batch_id}/"
