import csv
import io
import re
from datetime import timedelta

import pytest

from dayroll import NotFound
from tests.support import wire
from tests.support.doors import Doors
from tests.support.scenes import (
    ROOT,
    at,
    day,
    enrol,
    events,
    kinds,
    load,
    many,
    roster,
    someone_else,
)

pytestmark = pytest.mark.ministack

WITH_STATUS = "membership_id,starts_on,ends_on,status"


def export(app, tenant="gym"):
    app.rosters.export(tenant, out := io.StringIO())
    return out.getvalue()


def ends(app, name="m"):
    return [term.ends_on for term in app.memberships.get("gym", name).terms]


def test_importing_former_members_keeps_their_dates_and_terminates_nobody(box, app):
    assert load(app, "m,2018-09-14,2019-09-13").created == 1
    box.run_until(at("06-03"))
    assert (ends(app), events(box)) == ([day("2019-09-13")], [])
    assert app.memberships.counts("gym")["lapsed"] == 1


def test_changing_an_existing_membership_by_import_is_an_ordinary_write(box, app):
    load(app, "m,2026-01-01,2026-01-31")
    assert load(app, "m,2026-01-01,2026-12-31").changed == 1
    assert kinds(box) == ["reinstated"]


def test_a_dry_run_previews_and_an_unknown_tenant_stops_everything(app):
    assert load(app, *many(2), dry_run=True).created == 2
    text = "tenant_id,id,start,end\ngym,a,2026-01-01,never\ngim,b,2026-01-01,never"
    with pytest.raises(NotFound, match="'gim'"):
        app.rosters.load(roster(text))
    assert app.memberships.page("gym").items == []


@pytest.mark.parametrize(
    ("word", "status"), [("Cancelled", "cancelled"), ("expired", "lapsed"), ("On hold", "frozen")]
)
def test_a_status_that_contradicts_the_dates_gives_no_rights_and_is_counted(box, app, word, status):
    rows = (
        f"m,2026-01-01,2026-12-31,{word}",
        f"ok,2025-01-01,2025-12-31,{word}",
        "ok,2026-01-01,never,active",
    )
    assert load(app, *rows, header=WITH_STATUS).rows_denied_by_status == 1
    assert app.memberships.standing("gym", "m").status == status
    assert app.memberships.standing("gym", "ok").entitled
    box.jump_to(at("06-09"))
    again = load(app, *rows, header=WITH_STATUS)
    assert (again.unchanged, again.held_back, ends(app)) == (2, 0, [day("12-31")])


def test_an_old_file_undoes_nothing_unless_asked_to(box, app):
    rows = [
        f"{name},2026-01-01,2026-06-30,active"
        for name in ("renewed", "longer", "shorter", "refunded")
    ]
    rows.append("back,2026-01-01,2026-06-30,cancelled")
    load(app, *rows, header=WITH_STATUS)
    app.memberships.renew("gym", "renewed", "inv", "P1M")
    enrol(app, "longer", "2026-01-01", "09-30")
    enrol(app, "shorter", "2026-01-01", "05-15")
    app.memberships.remove_term("gym", "refunded", "2026-01-01")
    app.memberships.withdraw_cancellation("gym", "back")
    before = export(app)

    assert load(app, *rows, header=WITH_STATUS).held_back == 4
    assert export(app) == before
    load(app, *rows, header=WITH_STATUS, overwrite=True)
    assert ends(app, "renewed") == ends(app, "longer") == ends(app, "shorter") == [day("06-30")]


def test_a_renewal_that_races_an_import_is_not_overwritten(box, app):
    load(app, "m,2026-01-01,2026-06-10")

    def renew(call):
        enrol(someone_else(box), "m", "07-01", "07-31")

    with wire.intercepted(app, wire.once(lambda call: call.mentions("TransactItems"), renew)):
        load(app, "m,2026-01-01,2026-06-30", "n,2026-01-01,2026-06-30")
    assert (ends(app), ends(app, "n")) == ([day("06-30"), day("07-31")], [day("06-30")])


@pytest.mark.parametrize("zone", ["Australia/Sydney", "America/Los_Angeles"])
def test_an_export_imports_unchanged_five_times_and_into_another_workspace(box, app, zone):
    for tenant in ("one", "two"):
        app.workspaces.add(tenant, timezone=zone, grace_days=2)
    m = app.memberships
    for name in ("=cmd|' /C calc'!A0", "'quoted", "frozen", "twice", "refunded"):
        enrol(app, name, "01-01", "12-31", "one", plan="@plan, gold", member_id="-1", grace_days=4)
    m.freeze("one", "frozen", day("02-01"), day("02-10"))
    m.freeze("one", "frozen", day("05-01"), credit=False)
    m.cancel("one", "twice", day("01-31"))
    enrol(app, "twice", "03-01", None, "one", rejoin=True)
    m.cancel("one", "twice", day("07-31"))
    m.remove_term("one", "refunded", "01-01")
    text, told = export(app, "one"), len(events(box))

    assert not [c for row in csv.reader(text.splitlines()) for c in row if c[:1] in tuple("=+-@")]
    for overwrite in (False, True, False, True, False):
        (report,) = app.rosters.load(roster(export(app, "one"), "one"), overwrite=overwrite)
        assert (report.unchanged, report.held_back) == (5, 0)
    app.rosters.load(roster(text, "two"))
    assert export(app, "one") == export(app, "two") == text
    assert len(events(box)) == told
    (row,) = [r for r in csv.DictReader(text.splitlines()) if r["membership_id"] == "frozen"]
    assert (row["standing"], row["entitled"], row["event_sequence"]) == ("frozen", "no", "3")


@pytest.mark.parametrize("undone_by", ["ending an amnesty", "restoring the grace days"])
def test_a_door_that_starts_from_an_export_keeps_nothing_that_was_never_published(
    box, app, undone_by
):
    load(app, "m,2026-01-01,2026-05-31")
    if undone_by == "ending an amnesty":
        app.amnesties.start("gym", first=day("06-01"), through=day("06-30"), reason="typo")
    else:
        app.workspaces.change("gym", grace_days=30)
    assert app.memberships.standing("gym", "m").entitled
    doors = Doors(box, ["gym"])
    app.amnesties.end("gym")
    app.workspaces.change("gym", grace_days=0)
    box.run_until(box.now + timedelta(minutes=5))
    assert doors.admitted("gym", ["m"]) == set()


def test_new_and_unchanged_rows_take_under_a_tenth_of_a_request_each(on_ministack):
    app = on_ministack().app
    app.workspaces.add("gym", timezone="UTC", grace_days=0)
    for _ in range(2):
        with wire.recorded(app) as calls:
            load(app, *many(2500))
        assert len(calls) <= 250
        assert "BatchWriteItem" not in {call.operation for call in calls}
    assert app.memberships.counts("gym")["active"] == 2500


@pytest.mark.parametrize("word", ["cancelled", "expired", "on hold"])
def test_a_newer_file_gives_back_the_rights_that_an_import_denied(box, app, word):
    load(app, *(f"{name},2026-01-01,2026-12-31,{word}" for name in "mn"), header=WITH_STATUS)
    box.jump_to(at("06-09"))
    rows = ("m,2026-01-01,2027-12-31,active", "n,2026-01-01,2026-12-31,active")
    assert load(app, *rows, header=WITH_STATUS).held_back == 1
    assert [app.memberships.standing("gym", name).entitled for name in "mn"] == [True, False]
    load(app, *rows, header=WITH_STATUS, overwrite=True)
    assert app.memberships.standing("gym", "n").entitled


def test_a_file_without_term_ids_knows_a_term_by_its_start(app):
    for name in ("denied", "refunded", "shortened"):
        enrol(app, name, "01-01", "12-31", term="inv-1")
    app.memberships.remove_term("gym", "refunded", "inv-1")
    enrol(app, "shortened", "01-01", "03-31", term="inv-1")
    rows = [f"{name},2026-01-01,2026-12-31,active" for name in ("refunded", "shortened")]
    report = load(app, *rows, "denied,2026-01-01,2026-12-31,expired", header=WITH_STATUS)
    assert (report.changed, report.held_back, report.rows_denied_by_status) == (1, 2, 1)
    assert app.memberships.counts("gym")["active"] == 0


def test_a_status_that_is_held_back_is_not_counted_as_denied_and_applies_to_a_later_term(app):
    load(app, "m,2026-01-01,2026-06-30,on hold", header=WITH_STATUS)
    app.memberships.unfreeze("gym", "m")
    old = load(app, "m,2026-01-01,2026-06-30,on hold", header=WITH_STATUS)
    new = load(app, "m,2026-01-01,2026-12-31,cancelled", header=WITH_STATUS)
    assert (old.held_back, old.rows_denied_by_status, new.rows_denied_by_status) == (1, 0, 1)
    assert app.memberships.standing("gym", "m").status == "cancelled"


def test_the_manuals_example_of_importing_again(app):
    manual = (ROOT / "docs/import.md").read_text()
    january, february = re.findall(r"```text\n(id,.*?)```", manual, re.DOTALL)
    app.rosters.load(roster(january))
    enrol(app, "2", "2027-01-01", "2027-05-31")
    (r,) = app.rosters.load(roster(february))
    told = (
        f"{r.created} created, {r.changed} changed, {r.unchanged} unchanged and {r.held_back} held"
    )
    assert told in manual
