import json

import boto3
import pytest

from dayroll import Unavailable
from dayroll.aws import rows
from dayroll.aws.queries import Query
from dayroll.aws.rows import Key, Row
from dayroll.aws.table import Table
from dayroll.local import sandbox
from tests.support import wire
from tests.support.scenes import NOON


def test_no_part_of_a_key_can_pass_for_two():
    parts = [("a#b", "c"), ("a", "b#c"), ("a%23b", "c"), ("a", "b", "c")]
    assert len({rows.join_key(*key) for key in parts}) == len(parts)


def test_skipping_botocores_walk_changes_neither_request_nor_reply(app):
    name, stock, sent = app._backend.aws.stack.table_name, boto3.Session().client("dynamodb"), []
    item = Row('é"\\', "会").item() | {"flag": {"BOOL": True}}
    read = {name: {"Keys": [Key.of(item).serialize()]}}
    replies = []
    for client in (stock, app._backend.aws.client("dynamodb")):
        client.meta.events.register(
            "before-send", lambda request, **_: sent.append(json.loads(request.body))
        )
        client.transact_write_items(TransactItems=[{"Put": {"TableName": name, "Item": item}}])
        got = client.batch_get_item(RequestItems=read)
        queried = client.query(TableName=name, Limit=1, **Query('é"\\').request(None))
        replies.append([{**reply, "ResponseMetadata": None} for reply in (got, queried)])
    stock.close()
    assert sent[0].pop("ClientRequestToken") != sent[3].pop("ClientRequestToken")
    assert (sent[:3], replies[0]) == (sent[3:], replies[1])
    assert (replies[1][0]["Responses"], replies[1][1]["Items"]) == ({name: [item]}, [item])


def test_endless_contention_is_a_fault_and_never_a_failed_condition(app):
    with (
        wire.intercepted(app, lambda call: wire.error("TransactionConflictException")),
        pytest.raises(Unavailable),
    ):
        Table(app._backend.aws).commit([rows.put_if_version(Row("a", "b"), None)])


def test_large_items_are_spread_over_transactions_of_under_4_mb(on_ministack):
    app = on_ministack().app
    units = [[rows.put(Row("large", str(n), version="é" * 150_000))] for n in range(20)]
    assert Table(app._backend.aws).commit_each(units) == [True] * 20


def test_a_sandboxs_clients_stay_on_its_own_emulator(on_moto, ministack_url):
    first = on_moto()
    with sandbox(NOON, endpoint_url=ministack_url):
        assert first.backend.aws.secrets.meta.endpoint_url == first.endpoint_url
