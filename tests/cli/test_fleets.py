"""The commands of a fleet."""

from pathlib import Path

import pytest

from dayroll import NotFound
from dayroll.brink.stand_in import StandInServer
from tests.support.scenes import ROOT

DATES = "--from 2026-05-30 --to 2026-05-31"
STORES = """Our stores

Store;Location Token;Time Zone;Company
007;SECRET-1;utc;acme
diner;SECRET-2;Europe/Lisbon;acme
"""


@pytest.fixture
def par(box, ok, monkeypatch):
    monkeypatch.setenv("BRINK_ACCESS_TOKEN", "SECRET-access")
    Path("stores.csv").write_text(STORES)
    with StandInServer(lambda: box.now, orders_a_day=2).serving() as par:
        assert "Bound 2 stores" in ok(f"brink bind --file stores.csv --server {par.url}")
        yield par


def test_one_command_binds_and_one_backfills_and_a_stop_says_how_to_go_on(par, run, ok):
    par.is_down = lambda: True
    status, out, err = run(f"brink backfill --company acme {DATES} --wait")
    assert (status, "0 done, 2 failed, 0 skipped, 2 left" in out) == (1, True)
    assert "dayroll schedules resume --company acme brink" in err and "HTTP 503" in err
    status, out, _ = run("status --company acme")
    assert (status, out.count("backfill stopped at 2026-05-30"), "gym" in out) == (1, 2, False)
    par.is_down = lambda: False
    assert "Resumed 2 schedules" in ok("schedules resume --all")
    again = ok(f"brink backfill --company acme {DATES} --json")
    assert again["already_had"] == ["007", "diner"]
    assert "4 done" in ok(f"schedules progress --company acme brink {again['run_id']} --wait")
    sales = ok(f"brink sales --all {DATES} --json")
    assert [(s["tenant_id"], s["state"]) for s in sales[1:3]] == [
        ("007", "current"),
        ("diner", "current"),
    ]
    assert ok("batches list --company acme --stale --json") == []
    assert "CREATE EXTERNAL TABLE" in ok("tables") and "EXTERNAL" not in ok("tables --sql duckdb")
    assert ok("tables --rebuild --json") == {"to_copy": 8, "to_delete": 0}


def test_a_wait_rides_out_a_retry(par, box, run):
    par.is_down = lambda: len(par.calls) < 2
    status, out, _ = run(f"brink backfill 007 {DATES} --wait")
    assert (status, out.count("succeeded"), len(par.calls)) == (0, 2, 4)


def test_unbinding_deletes_the_tokens_and_the_store_can_be_bound_again(par, box, run, ok):
    ok(f"brink backfill 007 {DATES} --wait")
    Path("again.csv").write_text("tenant,location_token,timezone\ntwin,SECRET-1,UTC")
    assert "same location token" in run(f"brink bind --file again.csv --server {par.url}")[2]
    said = ok("brink unbind 007")
    assert "Deleted its tokens" in said and "from 2026-05-25 will not be revisited" in said
    assert (
        ok(f"brink sales --company acme {DATES} --json")[0].items()
        >= {"tenant_id": "007", "state": "current"}.items()
    )
    with pytest.raises(NotFound):
        box.app.secrets.get("007", "brink")
    assert run("brink unbind 007")[0] == 2
    ok(f"brink bind --file stores.csv --server {par.url} --revisit none")
    assert box.app.schedules.get("007", "brink").timing.revisit == ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,SECRET-1,UTC\nb,SECRET-2,UTC", "no column is known as tenant_id"),
        ("tenant,location_token,timezone\na,SECRET-1,UTC\nb,,SECRET-2", "line 3: timezone must be"),
        ("tenant,location_token,timezone\nSECRET/1==,a,UTC", "line 2: tenant_id must begin"),
        ("tenant,location_token,timezone\na,SECRET 1,UTC", "no spaces"),
        ("tenant,location_token,timezone\na,SECRET,UTC\nb,SECRET,UTC", "same location token"),
        ("tenant,location_token,timezone\na,SECRET-1,UTC\nb,,UTC", "needs its location_token"),
        ("tenant,location_token\na,SECRET-1", "give its timezone"),
        (
            "tenant,location_token,timezone\na,SECRET-1,UTC\ngym,SECRET-2,Asia/Tokyo",
            "other settings",
        ),
    ],
)
def test_a_bad_file_of_stores_binds_none_and_quotes_no_token(box, run, monkeypatch, text, cause):
    monkeypatch.setenv("BRINK_ACCESS_TOKEN", "SECRET-access")
    Path("stores.csv").write_text(text)
    status, out, err = run("brink bind --file stores.csv --server brink.example.com")
    assert (status, cause in err, "SECRET" in out + err) == (2, True, False), err
    assert box.app.workspaces.ids() == ["gym"]


def test_a_job_that_is_added_to_a_fleet_reaches_a_later_workspace(ok, run):
    assert "1 schedule" in ok(f"schedules add --all {ROOT}/examples/visits.py --setting logs=x")
    ok("workspaces add diner --timezone UTC --no-memberships")
    assert [s["job"] for s in ok("schedules list diner --json")] == ["visits"]
    assert "(all)" in ok("schedules fleet-jobs") and "Paused 2" in ok(
        "schedules pause --all visits"
    )
    for mistake in ("pause --all", "pause gym visits --all", "backfill visits " + DATES, "resume"):
        status, _, err = run(f"schedules {mistake}")
        assert status == 2 and "TENANT" in err


def test_the_demo_needs_no_stack_and_shows_a_late_order_arriving(run):
    status, out, _ = run("brink demo")
    before, after = (part.count("  19  ") for part in out.split("It closed on Monday"))
    assert (status, before, after) == (0, 2, 0)
