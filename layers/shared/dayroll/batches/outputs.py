"""A batch's files in S3. They lie under its id, so no other attempt can damage them."""

from typing import IO, cast

from dayroll.aws.clients import Aws
from dayroll.batches.batch import Batch
from dayroll.batches.errors import OutputMissing
from dayroll.errors import InvalidInput
from dayroll.ids import check_id

Data = bytes | str | IO[bytes]

EXPIRING_TAG = "expires=true"  # What the bucket's lifecycle rule selects.


class Outputs:
    """The files of one batch, which is `.batch`."""

    def __init__(self, aws: Aws, batch: Batch) -> None:
        self._aws, self.batch = aws, batch

    def write(self, name: str, data: Data, *, expires: bool = False) -> None:
        """Store bytes, text as UTF-8, or a seekable binary file from its present position."""
        self._aws.s3.put_object(
            Bucket=self._aws.stack.bucket_name,
            Key=self._key(name),
            Body=data.encode() if isinstance(data, str) else data,
            Tagging=EXPIRING_TAG if expires else "expires=false",
        )

    def open(self, name: str) -> IO[bytes]:
        """Return a stream of the output, for the caller to close. Raises OutputMissing."""
        s3 = self._aws.s3
        try:
            body = s3.get_object(Bucket=self._aws.stack.bucket_name, Key=self._key(name))["Body"]
        except s3.exceptions.NoSuchKey:
            raise OutputMissing(
                f"{name} of batch {self.batch.batch_id} has expired or was never written; "
                f"rerun {self.batch.key}"
            ) from None
        return cast("IO[bytes]", body)

    def read(self, name: str) -> bytes:
        """Return the whole output. Raises OutputMissing."""
        stream = self.open(name)
        try:
            return stream.read()
        finally:
            stream.close()

    def _key(self, name: str) -> str:
        if {"", ".", ".."} & set(check_id("output name", name, 256).split("/")):
            raise InvalidInput(f"output name {name!r} must be a plain relative path")
        b = self.batch
        return f"{b.tenant_id}/{b.business_date}/{b.pipeline_stage}/{b.batch_id}/{name}"
