"""`simulate` and `sandbox` as processes of their own, as users run them."""

import json
import re
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import urllib3

from dayroll import InvalidInput
from dayroll.local import demo
from dayroll.local.emulator import check_loopback, is_listening
from tests.support.scenes import ROOT

DAYROLL = Path(sys.executable).with_name("dayroll")
EXAMPLE = ROOT / "examples/members.csv"


def dayroll(*words):
    return subprocess.run([DAYROLL, *words], capture_output=True, text=True, cwd=ROOT)


def test_the_readme_shows_what_the_demo_prints():
    (line,) = re.findall(r"dayroll (simulate .*)", (ROOT / "Makefile").read_text())
    result = dayroll(*line.split())
    assert result.returncode == 0 and "Terminations" in result.stdout
    assert result.stdout in (ROOT / "README.md").read_text()


def test_simulate_prints_one_json_object(ministack_url, tmp_path):
    (tmp_path / "m.csv").write_text("membership_id,starts_on,ends_on\nm,2026-01-01,2026-03-01")
    dates = ["--from", "2026-03-01", "--to", "2026-03-05", "--outage", "2026-03-02..2026-03-04"]
    how = ["--timezone", "America/Havana", "--endpoint-url", ministack_url, "--json"]
    result = json.loads(dayroll("simulate", tmp_path / "m.csv", *dates, *how).stdout)
    assert list(result) == ["nights", "events", "memberships"]
    assert result["nights"][1] == {
        "tenant_id": "default",
        "business_date": "2026-03-05",
        "started_at": "2026-03-05T00:00:00-05:00",
        "selection": "all",
        "examined": 1,
        "changed": 1,
        "detected": 2,
    }
    assert [event["terminated_on"] for event in result["events"]] == ["2026-03-01"]
    assert result["memberships"] == [
        {"tenant_id": "default", "membership_id": "m", "status": "lapsed"}
    ]


def test_a_bad_row_gives_its_line_and_cause_and_exit_status_2(tmp_path):
    (tmp_path / "m.csv").write_text("membership_id,starts_on,ends_on\nm,2026-01-01,soon")
    result = dayroll("simulate", tmp_path / "m.csv", "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "dayroll: line 2: ends_on 'soon' is not a date\n"


def test_only_a_loopback_endpoint_is_accepted():
    for url in (
        "https://aws.invalid",
        "http://127.0.0.1.invalid",
        "127.0.0.1:1",
        "ftp://localhost",
    ):
        with pytest.raises(InvalidInput, match="not a loopback URL"):
            check_loopback(url)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_sandbox_serves_commands_and_the_api_and_leaves_no_process(stop, monkeypatch, tmp_path):
    monkeypatch.setenv("DAYROLL_HOME", str(tmp_path))
    with subprocess.Popen(
        [DAYROLL, "sandbox", EXAMPLE],
        stdout=subprocess.PIPE,
        text=True,
        # A shell makes its background jobs, and so their children, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            said = ""
            while "dayroll status" not in said and process.poll() is None:
                said += process.stdout.readline()
            assert "keeps nothing" in said
            url, token = re.search(r"(http\S+)/\?token=(\S+)", said).groups()
            if stop == signal.SIGINT:
                reply = urllib3.request(
                    "GET", f"{url}/workspaces", headers={"Authorization": f"Bearer {token}"}
                )
                assert len(reply.json()["items"]) == 3
                assert "succeeded" in dayroll("sweep", "lisbon-gym", "--wait").stdout
        finally:
            process.send_signal(stop)
    emulator, deadline = re.search(r"AWS +(\S+)", said)[1], time.monotonic() + 10
    while is_listening(emulator):
        assert time.monotonic() < deadline
    assert dayroll("status").returncode == 2


def test_the_sandboxs_demo_has_a_failure_a_stopped_backfill_and_a_braked_night(on_ministack):
    now = datetime(2027, 3, 3, 7, tzinfo=UTC)
    box = on_ministack(now - demo.LENGTH, jobs=[demo.sales])
    demo.play_history(box, now, members=44)

    def in_trouble():
        return {s.tenant_id: s for s in box.app.schedules.overview().items if not s.ok}

    found = in_trouble()
    assert found.keys() == {"harbour-grill", "station-diner", "sydney-swim"}
    assert found["harbour-grill"].paused and found["sydney-swim"].braked_through
    assert box.app.batches.stale("canal-bistro")
    box.app.schedules.resume_all()
    box.run_until(now + timedelta(minutes=1))
    assert in_trouble().keys() == {"sydney-swim"}
