"""Every request to DynamoDB, with the retries that the SDK leaves to its callers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from botocore.exceptions import ClientError

from dayroll.aws.clients import Aws
from dayroll.aws.parallel import chunks, parallel_map
from dayroll.aws.queries import IndexHit, Query
from dayroll.aws.retries import TRIES, retries
from dayroll.aws.rows import Item, Key, Row, Write, item_size
from dayroll.paging import Page, every

RowT = TypeVar("RowT", bound=Row)
WriteGroup = Sequence[Write]  # Writes that must all commit, or none.

_MAX_ACTIONS = 100
_MAX_CHARACTERS = 300_000  # Keeps a transaction under its 4 MB however characters are encoded.
# A page of items ends at this size, which bounds a sweep's memory and keeps an HTTP reply under
# Lambda's 6 MB. A query's page needs no such bound, as DynamoDB ends it at 1 MB.
_PAGE_BYTES = 2 * 2**20
# Items are read ahead of their page, as many as would fill _READ_BYTES if all were as large as the
# largest of the last read. If they are all 400 KB instead, _MAX_READ_ITEMS bounds the read.
_READ_BYTES = 16 * 2**20
_MAX_READ_ITEMS = 500
_CONDITION_FAILED = "ConditionalCheckFailed"
_TRANSIENT = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}


@dataclass(frozen=True)
class CommitResult:
    """`refused` lists the writes whose condition failed. If there is one, nothing was written."""

    refused: Sequence[Write] = ()

    @property
    def ok(self) -> bool:
        return not self.refused


class Table:
    def __init__(self, aws: Aws) -> None:
        self._aws, self._name = aws, aws.stack.table_name

    @property
    def _client(self) -> Any:
        return self._aws.client("dynamodb")

    def get(self, model: type[RowT], key: Key) -> RowT | None:
        item = self.get_item(key)
        return model.load(item) if item else None

    def get_item(self, key: Key) -> Item | None:
        reply = self._client.get_item(
            TableName=self._name, Key=key.serialize(), ConsistentRead=True
        )
        item: Item | None = reply.get("Item")
        return item

    def get_many(self, keys: Iterable[Key]) -> dict[Key, Item]:
        """Read the items that exist, strongly consistent, in the order of `keys`."""
        wanted = list(dict.fromkeys(keys))
        replies = parallel_map(self._batch_get, chunks(wanted, 100), self._aws.workers)
        found = {Key.of(item): item for items in replies for item in items}
        return {key: found[key] for key in wanted if key in found}

    def _batch_get(self, keys: list[Key]) -> list[Item]:
        items: list[Item] = []
        todo = {self._name: {"Keys": [key.serialize() for key in keys], "ConsistentRead": True}}
        for _ in retries(self._aws.clock, "reading a batch of items"):
            reply = self._client.batch_get_item(RequestItems=todo)
            items += reply["Responses"].get(self._name, [])
            if not (todo := reply.get("UnprocessedKeys")):
                break
        return items

    def query(
        self, query: Query, cursor: str | None = None, limit: int | None = None
    ) -> Page[Item]:
        request = query.request(cursor) | ({"Limit": limit} if limit else {})
        reply = self._client.query(TableName=self._name, **request)
        return Page(reply["Items"], query.cursor(reply.get("LastEvaluatedKey")))

    def query_then_get(
        self, query: Query, cursor: str | None = None, limit: int | None = None
    ) -> Page[Item]:
        """Query an index that holds only keys, then read those items from the table."""
        hits = self.query(query, cursor, limit)
        page = next(self.get_hits(query, map(query.hit, hits.items), len(hits.items)))
        return Page(page.items, page.cursor or hits.cursor)

    def get_hits(
        self, query: Query, hits: Iterable[IndexHit], max_items: int
    ) -> Iterator[Page[Item]]:
        """Read the items behind index hits, in pages bounded both in items and in bytes.

        Each page but the last has a cursor from which `query` carries on.
        """
        remaining, read_size = iter(hits), 100
        items: list[Item] = []
        size, last_hit = 0, None
        while to_read := {hit.key: hit for hit in islice(remaining, read_size)}:
            largest = 1
            for key, item in self.get_many(to_read).items():
                if last_hit and (len(items) >= max_items or size >= _PAGE_BYTES):
                    yield Page(items, query.cursor_after(last_hit))
                    items, size = [], 0
                items.append(item)
                length = item_size(item)
                size, largest, last_hit = size + length, max(largest, length), to_read[key]
            read_size = min(_MAX_READ_ITEMS, _READ_BYTES // largest)
        yield Page(items, None)

    def query_all(self, query: Query, cursor: str | None = None) -> Iterator[Item]:
        return every(lambda cursor: self.query(query, cursor), cursor)

    def count(self, query: Query) -> int:
        def read(cursor: str | None) -> Page[int]:
            request = query.request(cursor)
            reply = self._client.query(TableName=self._name, Select="COUNT", **request)
            return Page([reply["Count"]], query.cursor(reply.get("LastEvaluatedKey")))

        return sum(every(read))

    def commit(self, writes: WriteGroup) -> CommitResult:
        """Make all the writes or none. Conflicts and throttling are retried here."""
        for _ in retries(self._aws.clock, "committing a transaction"):
            failures = self._try_transaction(writes)
            refused = [write for write, code in failures.items() if code == _CONDITION_FAILED]
            if refused or not failures:
                break
        return CommitResult(refused)

    def commit_each(self, groups: Sequence[WriteGroup]) -> list[bool]:
        """Commit independent groups, packed many to a transaction. Returns which were written."""
        packs = parallel_map(self._commit_pack, _packs(groups), self._aws.workers)
        written = {id(group) for pack in packs for group in pack}
        return [id(group) in written for group in groups]

    def _commit_pack(self, groups: list[WriteGroup]) -> list[WriteGroup]:
        """Return the groups that were written.

        One refused group cancels the whole transaction, so the others are sent again without it.
        On the last try, a group that still meets conflicts or throttling is dropped too.
        """
        for number in retries(self._aws.clock, "committing a pack of writes"):
            while failures := self._try_transaction([write for group in groups for write in group]):
                dropped = {
                    write
                    for write, code in failures.items()
                    if code == _CONDITION_FAILED or number == TRIES
                }
                if not dropped:
                    break
                groups = [group for group in groups if dropped.isdisjoint(group)]
            if not failures:
                break
        return groups

    def _try_transaction(self, writes: WriteGroup) -> dict[Write, str]:
        """Send once. Returns the error code of each write that failed; empty means success."""
        try:
            if len(writes) == 1 and writes[0].action == "Put":  # PutItem costs half as much.
                self._client.put_item(TableName=self._name, **writes[0].request)
            elif writes:
                actions = [{w.action: {"TableName": self._name, **w.request}} for w in writes]
                self._client.transact_write_items(TransactItems=actions)
        except ClientError as error:
            code = error.response["Error"]["Code"].removesuffix("Exception")
            if code == "TransactionCanceled":
                codes = [reason["Code"] for reason in error.response["CancellationReasons"]]
            else:
                codes = ["TransactionConflict" if code == "TransactionInProgress" else code]
            failures = {w: code for w, code in zip(writes, codes, strict=False) if code != "None"}
            if not failures or not set(failures.values()) <= {_CONDITION_FAILED, *_TRANSIENT}:
                raise
            return failures
        return {}


def _packs(groups: Sequence[WriteGroup]) -> Iterator[list[WriteGroup]]:
    """Split groups into packs that each fit one transaction."""
    pack: list[WriteGroup] = []
    actions = characters = 0
    for group in groups:
        size = sum(item_size(write.request.get("Item", {})) for write in group)
        if pack and (actions + len(group) > _MAX_ACTIONS or characters + size > _MAX_CHARACTERS):
            yield pack
            pack, actions, characters = [], 0, 0
        pack.append(group)
        actions, characters = actions + len(group), characters + size
    if pack:
        yield pack
