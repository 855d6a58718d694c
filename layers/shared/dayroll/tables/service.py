"""Listing published tables, and rebuilding them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from dayroll.aws.parallel import parallel_map
from dayroll.aws.throttling import WriteRate
from dayroll.backend import Backend
from dayroll.batches import pending_copies
from dayroll.batches.batch import StageKey
from dayroll.batches.catalog import Catalog, read_catalog
from dayroll.batches.store import BatchStore
from dayroll.clock import open_range
from dayroll.errors import Unavailable
from dayroll.tables.locations import dates_with_a_copy, table_prefix
from dayroll.tables.sql import athena_definition, duckdb_definition
from dayroll.workspaces import store as workspace_store


@dataclass(frozen=True)
class PublishedTable:
    """One published output of one stage: its `location` in S3, and the SQL that defines it."""

    name: str
    pipeline_stage: str
    output: str
    location: str
    duckdb: str
    athena: str


class Tables:
    """The tables that the deployed stages publish, as `app.tables`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def all(self, bucket_url: str | None = None) -> list[PublishedTable]:
        """List the tables. `bucket_url` names a copy of the bucket, such as a local folder."""
        root = (bucket_url or f"s3://{self._backend.aws.stack.bucket_name}").rstrip("/")
        return [
            PublishedTable(
                output.table,
                stage.name,
                output.name,
                location,
                duckdb_definition(output, location.replace("'", "''")),
                athena_definition(output, location.replace("'", "''")),
            )
            for stage in read_catalog(self._backend.table).values()
            for output in stage.publish
            for location in [f"{root}/{table_prefix(output)}"]
        ]

    def rebuild(self, tenant_ids: str | Iterable[str]) -> int:
        """Have ticks copy every current batch again, and delete the copies that have none.

        Returns how many keys will be copied. It is safe to repeat.
        """
        backend, catalog = self._backend, read_catalog(self._backend.table)
        wanted = [tenant_ids] if isinstance(tenant_ids, str) else tenant_ids
        found = parallel_map(lambda t: self._keys(t, catalog), wanted, backend.aws.workers)
        marks = [[pending_copies.mark(key, backend.clock.now())] for keys in found for key in keys]
        rate = WriteRate(backend.clock, patience=timedelta(minutes=2))
        if not all(backend.table.commit_each(marks, rate)):
            raise Unavailable("some copies could not be requested")
        return len(marks)

    def _keys(self, tenant_id: str, catalog: Catalog) -> set[StageKey]:
        """After a restore of the table, the bucket has copies that the ledger knows nothing of."""
        workspace_store.read(self._backend.table, tenant_id)
        publishing = {name: stage.publish for name, stage in catalog.items() if stage.publish}
        heads = BatchStore(self._backend.table).heads_between(tenant_id, *open_range(None, None))
        current = {
            h.current.key for h in heads if h.current and h.current.pipeline_stage in publishing
        }
        return current | {
            StageKey(tenant_id, day, name)
            for name, outputs in publishing.items()
            for output in outputs
            for day in dates_with_a_copy(self._backend.aws, output, tenant_id)
        }
