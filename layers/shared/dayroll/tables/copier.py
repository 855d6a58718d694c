"""Making a key's published copies those of its current batch.

The consumer does it after each success. The tick does it after a rollback, a rebuild or a crash.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from dayroll.aws import rows
from dayroll.aws.parallel import parallel_map
from dayroll.aws.retries import retries
from dayroll.backend import Backend
from dayroll.batches import pending_copies
from dayroll.batches.batch import Batch, StageKey
from dayroll.batches.catalog import read_catalog
from dayroll.batches.outputs import output_key
from dayroll.batches.pending_copies import PendingCopy
from dayroll.batches.published import PublishedOutput
from dayroll.batches.store import BatchStore
from dayroll.errors import Unavailable
from dayroll.metrics import Metric
from dayroll.paging import pages
from dayroll.tables.locations import copy_key

log = logging.getLogger("dayroll")

_PAGE_SIZE = 100
_CHANGED_MEANWHILE = ("PreconditionFailed", "ConditionalRequestConflict")


def copy_overdue(backend: Backend, out_of_time: Callable[[], bool]) -> None:
    """Make the copies that no consumer has made. One that keeps failing rings WorkOverdue."""
    now = backend.clock.now()

    def copy(pending: PendingCopy) -> None:
        stage = catalog.get(pending.key.pipeline_stage)
        if not out_of_time() and not try_copying(
            backend, pending.key, stage.publish if stage else ()
        ):
            backend.metrics.record_max(Metric.DISPATCH_LAG, (now - pending.since).total_seconds())

    for page in pages(partial(backend.table.query, pending_copies.due_by(now), limit=_PAGE_SIZE)):
        found = page.map(pending_copies.load)
        for message in found.unreadable:
            log.error("unreadable pending copy: %s", message)
        catalog = read_catalog(backend.table) if found.items else {}
        parallel_map(copy, found.items, backend.aws.workers)
        if out_of_time():
            break


def try_copying(backend: Backend, key: StageKey, outputs: Sequence[PublishedOutput]) -> bool:
    """Returns False if AWS refused. The pending row then stays, and a later tick tries again."""
    try:
        _copy_until_current(backend, key, outputs)
    except (BotoCoreError, ClientError, Unavailable):
        log.warning("outputs were not published", exc_info=True, extra={"key": str(key)})
        return False
    return True


def _copy_until_current(
    backend: Backend, key: StageKey, outputs: Sequence[PublishedOutput]
) -> None:
    table, clock, token = backend.table, backend.clock, rows.new_version()
    for _ in retries(clock, f"publishing {key}"):
        if not table.commit([pending_copies.claim(key, token, clock.now())]).ok:
            return  # Another copier has the key, and goes round again for the latest mark.
        is_copied = _copy_current(backend, key, outputs)
        if is_copied and table.commit([pending_copies.delete_if_claimed(key, token)]).ok:
            return
        # If this copier outlived its lease, the one that took over must check what it wrote.
        table.commit([pending_copies.mark(key, clock.now())])


def _copy_current(backend: Backend, key: StageKey, outputs: Sequence[PublishedOutput]) -> bool:
    """The copies' ETags are read before the head, so that no newer batch's copy is replaced."""
    targets = [copy_key(output, key) for output in outputs]
    etags = parallel_map(partial(_etag, backend), targets, backend.aws.workers)
    current = BatchStore(backend.table).head(key).value.current

    def replace(index: int) -> bool:
        return _replace_copy(backend, current, outputs[index].name, targets[index], etags[index])

    return all(parallel_map(replace, range(len(outputs)), backend.aws.workers))


def _etag(backend: Backend, target: str) -> str | None:
    try:
        return backend.aws.s3.head_object(Bucket=backend.aws.stack.bucket_name, Key=target)["ETag"]
    except ClientError as error:
        if error.response["Error"]["Code"] != "404":
            raise
        return None


def _replace_copy(
    backend: Backend, current: Batch | None, name: str, target: str, etag: str | None
) -> bool:
    """Copy an output, or delete its copy if the current batch has none. False if a race is lost."""
    s3, bucket = backend.aws.s3, backend.aws.stack.bucket_name
    as_read: Any = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
    try:
        if current and _etag(backend, source := output_key(current, name)):
            copy_source: Any = {"Bucket": bucket, "Key": source}
            s3.copy_object(Bucket=bucket, Key=target, CopySource=copy_source, **as_read)
        elif etag:
            s3.delete_object(Bucket=bucket, Key=target, **as_read)
    except ClientError as error:
        if error.response["Error"]["Code"] not in (*_CHANGED_MEANWHILE, "NoSuchKey"):
            raise
        return False
    return True
