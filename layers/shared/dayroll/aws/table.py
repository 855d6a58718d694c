"""Every request to DynamoDB, with the retries that the SDK leaves to its callers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from botocore.exceptions import ClientError

from dayroll.aws.clients import Aws, chunks
from dayroll.aws.queries import Page, Query, every
from dayroll.aws.rows import Item, Key, Row, Write

RowT = TypeVar("RowT", bound=Row)
Unit = Sequence[Write]

_MAX_ACTIONS = 100
_MAX_CHARACTERS = 300_000  # Keeps a transaction under its 4 MB however characters are encoded.
_REFUSED = "ConditionalCheckFailed"
_PASSING = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}


class Table:
    def __init__(self, aws: Aws) -> None:
        self.aws = aws
        self._name = aws.stack.table_name

    @property
    def _client(self) -> Any:
        return self.aws.client("dynamodb")

    def get(self, model: type[RowT], key: Key) -> RowT | None:
        reply = self._client.get_item(
            TableName=self._name, Key=key.serialize(), ConsistentRead=True
        )
        return model.load(reply["Item"]) if "Item" in reply else None

    def get_many(self, keys: Iterable[Key]) -> dict[Key, Item]:
        """Those that exist, strongly consistent, in the order asked for."""
        wanted = list(dict.fromkeys(keys))
        replies = self.aws.each(self._get_chunk, chunks(wanted, 100))
        found = {Key.of(item): item for items in replies for item in items}
        return {key: found[key] for key in wanted if key in found}

    def _get_chunk(self, keys: list[Key]) -> list[Item]:
        items: list[Item] = []
        todo = {self._name: {"Keys": [key.serialize() for key in keys], "ConsistentRead": True}}
        backoff = self.aws.backoff("reading a batch of items")
        while True:
            reply = self._client.batch_get_item(RequestItems=todo)
            items += reply["Responses"].get(self._name, [])
            if not (todo := reply.get("UnprocessedKeys")):
                return items
            backoff.wait()

    def page(self, query: Query, cursor: str | None = None, limit: int | None = None) -> Page[Item]:
        request = query.request(cursor) | ({"Limit": limit} if limit else {})
        reply = self._client.query(TableName=self._name, **request)
        return Page(reply["Items"], query.cursor(reply.get("LastEvaluatedKey")))

    def follow(
        self, query: Query, cursor: str | None = None, limit: int | None = None
    ) -> Page[Item]:
        """A page of an index that holds only keys, as the items now stand in the table."""
        hits = self.page(query, cursor, limit)
        return Page(list(self.get_many(map(Key.of, hits.items)).values()), hits.cursor)

    def all(self, query: Query) -> Iterator[Item]:
        return every(lambda cursor: self.page(query, cursor))

    def count(self, query: Query) -> int:
        def read(cursor: str | None) -> Page[int]:
            request = query.request(cursor)
            reply = self._client.query(TableName=self._name, Select="COUNT", **request)
            return Page([reply["Count"]], query.cursor(reply.get("LastEvaluatedKey")))

        return sum(every(read))

    def commit(self, writes: Unit) -> list[Write]:
        """Make all the writes or none. Returns those whose condition failed: empty is success."""
        backoff = self.aws.backoff("committing a transaction")
        while problems := self._send(writes):
            if refused := [write for write, code in problems.items() if code == _REFUSED]:
                return refused
            backoff.wait()
        return []

    def commit_each(self, units: Sequence[Unit]) -> list[bool]:
        """Commit independent units, many to a request. Says of each whether it was made."""
        made = {id(u) for pack in self.aws.each(self._commit_pack, _packs(units)) for u in pack}
        return [id(unit) in made for unit in units]

    def _commit_pack(self, units: list[Unit]) -> list[Unit]:
        """A unit that lost its race cancels the others, which go again without it."""
        backoff = self.aws.backoff("committing a group of writes")
        while units and (problems := self._send([write for unit in units for write in unit])):
            lost = {w for w, code in problems.items() if code == _REFUSED or backoff.exhausted}
            if not lost:
                backoff.wait()
            units = [unit for unit in units if lost.isdisjoint(unit)]
        return units

    def _send(self, writes: Unit) -> dict[Write, str]:
        """One try. Returns the writes that were refused or met contention, with the reason."""
        try:
            if len(writes) == 1 and writes[0].action == "Put":  # Half the price of a transaction.
                self._client.put_item(TableName=self._name, **writes[0].request)
            else:
                actions = [{w.action: {"TableName": self._name, **w.request}} for w in writes]
                self._client.transact_write_items(TransactItems=actions)
        except ClientError as error:
            code = error.response["Error"]["Code"].removesuffix("Exception")
            if code == "TransactionCanceled":
                codes = [reason["Code"] for reason in error.response["CancellationReasons"]]
            else:
                codes = ["TransactionConflict" if code == "TransactionInProgress" else code]
            problems = {w: code for w, code in zip(writes, codes, strict=False) if code != "None"}
            if not problems or not set(problems.values()) <= {_REFUSED, *_PASSING}:
                raise
            return problems
        return {}


def _packs(units: Sequence[Unit]) -> Iterator[list[Unit]]:
    pack: list[Unit] = []
    actions = characters = 0
    for unit in units:
        size = sum(len(v.get("S", "")) for w in unit for v in w.request.get("Item", {}).values())
        if pack and (actions + len(unit) > _MAX_ACTIONS or characters + size > _MAX_CHARACTERS):
            yield pack
            pack, actions, characters = [], 0, 0
        pack.append(unit)
        actions, characters = actions + len(unit), characters + size
    if pack:
        yield pack
