"""A table as format 1 stored it, mid-night, must open in every later release. Never rewrite it."""

import json

import pytest

from dayroll import StageKey
from dayroll.idempotency.records import StoredReply, reply_once
from tests.support.scenes import ROOT, at, day, detections, kinds, swept


@pytest.fixture
def stored(on_moto):
    box = on_moto(at("06-03", "00:00"))
    for item in json.loads((ROOT / "tests/data/format-1.json").read_text()):
        box.backend.aws.client("dynamodb").put_item(
            TableName=box.backend.aws.stack.table_name, Item=item
        )
    return box


def test_format_1_reads_whole_and_its_unfinished_night_finishes(stored):
    app = stored.app
    assert app.workspaces.get("gym").reminder_days == (3,)
    full = app.memberships.get("gym", "full")
    assert (len(full.terms), full.removed_terms, len(full.freezes)) == (2, ["refunded"], 1)
    assert (full.cancellation.last_day, full.plan) == (day("07-31"), "Gold")
    assert app.memberships.member_standing("gym", "person").entitled
    key = StageKey("gym", day("06-01"), "extract")
    assert [batch.status for batch in app.batches.history(key)] == ["succeeded", "failed"]
    assert app.checkpoints.get(key, "cursor").value == {"page": 3}
    assert reply_once(app._backend, "gym", "key", "print", None) == StoredReply(200, "first")

    stored.run_until(at("06-03", "00:10"))
    assert swept(app, "06-03") == {
        "selection": "boundary",
        "examined": 1,
        "changed": 1,
        "detected": 2,
    }
    assert kinds(stored, membership_id="due") == ["terminated"]
    assert len(detections(app, "due")) == 2
    assert len(app.schedules.occurrences("gym", "sweep").items) == 2


def test_an_item_of_a_later_format_is_refused(stored):
    stored.backend.aws.client("dynamodb").update_item(
        TableName=stored.backend.aws.stack.table_name,
        Key={"pk": {"S": "MEMBERSHIP#gym"}, "sk": {"S": "full"}},
        AttributeUpdates={"format": {"Value": {"N": "3"}}},
    )
    with pytest.raises(ValueError, match="upgrade Dayroll"):
        stored.app.memberships.get("gym", "full")
