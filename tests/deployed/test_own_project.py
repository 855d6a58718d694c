"""A user's own project, from the wheel to a healthy stack; and an upgrade from the last release."""

import json
import os
import subprocess
import sys
import tarfile
from datetime import UTC, datetime, timedelta

import boto3
import pytest

from dayroll import Dayroll
from dayroll.local.emulator import emulator, pointed_at
from tests.deployed.ministack import deploy, eventually, subscribe
from tests.support.scenes import ROOT

UV = ROOT / ".tools/uv/bin/uv"
LAST_RELEASE = "37e2c68"
# The real clock cannot jump. Moving a workspace 26 hours east brings its next midnight.
QUEUE_A_SWEEP = """
import sys
from datetime import date
from dayroll import Dayroll

app, first = Dayroll.from_stack("dayroll-dev"), date(2026, 1, 1)
app.workspaces.add("gym", timezone="Etc/GMT+12", grace_days=0)
last = date.fromisoformat(sys.argv[1])
app.memberships.put_term("gym", "ends", "t", starts_on=first, ends_on=last)
app.memberships.put_term("gym", "stays", "t", starts_on=first, ends_on=None)
app.workspaces.change("gym", timezone="Etc/GMT-14")
print(app.schedules.run_now("gym", "sweep").run_id)
"""


def run(*command, cwd, expect=0, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == expect, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


@pytest.fixture(scope="module")
def project(sam, tmp_path_factory):
    dist, folder = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("empty") / "my-club"
    folder.mkdir()
    run(UV, "build", "--quiet", "--out-dir", dist, cwd=ROOT)
    run(UV, "venv", "--quiet", "--python", sys.executable, ".venv", cwd=folder)
    wheel = f"dayroll[local] @ {next(dist.glob('*.whl')).as_uri()}"
    run(UV, "pip", "install", "--quiet", "--python", ".venv", wheel, "pytest", cwd=folder)
    run(".venv/bin/dayroll", "init", ".", cwd=folder)
    sam("build", project=folder)
    return folder


def test_the_generated_test_passes_and_the_wheel_has_the_consoles_files(project):
    assert "1 passed" in run(".venv/bin/pytest", cwd=project)
    assert list(project.glob(".venv/lib/*/site-packages/dayroll/console/static/main.js"))


def test_a_project_without_brink_ships_no_lxml(project):
    site = project / ".aws-sam/build/Layer/python"
    assert (site / "msgspec").exists() and not list(site.glob("lxml*"))


def test_the_project_deploys_runs_its_job_and_passes_the_doctors_canary(sam, project):
    def dayroll(*words, **how):
        return run(".venv/bin/dayroll", "--stack", "my-club-dev", *words, cwd=project, **how)

    with emulator() as url, pointed_at(url):
        deploy(sam, project, parameters="AlarmEmail=ops@example.com")
        dayroll("workspaces", "add", "gym-1", "--timezone", "Europe/Lisbon", "--grace-days", "3")
        dayroll("schedules", "add", "--all", "functions/consumer/headcount.py")
        assert "succeeded" in dayroll("schedules", "run", "gym-1", "headcount", "--wait")
        assert "headcount_counts" in dayroll("tables")

        # ministack ignores the template's setting for recovery, which the doctor finds.
        findings = {f["check"]: f for f in json.loads(dayroll("doctor", "--json", expect=1))}
        table = Dayroll.from_stack("my-club-dev")._backend.aws.stack.table_name
        assert table in findings["recovery"]["mend"]
        boto3.Session().client("dynamodb").update_continuous_backups(
            TableName=table, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
        )
        assert dayroll("doctor", "--canary").count("PASSED") == 9
        assert [w["tenant_id"] for w in json.loads(dayroll("workspaces", "list", "--json"))] == [
            "gym-1"
        ]


def test_a_stack_of_the_last_release_is_upgraded_with_work_queued_and_loses_nothing(
    sam, project, tmp_path
):
    if subprocess.run(
        ["git", "archive", "-o", tmp_path / "old.tar", LAST_RELEASE], cwd=ROOT
    ).returncode:
        pytest.skip(f"this checkout lacks the commit {LAST_RELEASE}")
    with tarfile.open(tmp_path / "old.tar") as archive:
        archive.extractall(old := tmp_path / "old", filter="data")
    sam("build", project=old)

    with emulator() as url, pointed_at(url):
        deploy(sam, old)
        functions, names = (
            boto3.Session().client("lambda"),
            Dayroll.from_stack("dayroll-dev")._backend.aws.stack,
        )
        (mapping,) = functions.list_event_source_mappings()["EventSourceMappings"]
        functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)
        received = subscribe(names.bus_name)

        last_day = (datetime.now(UTC) - timedelta(hours=12)).date()
        as_old = {"cwd": old, "PYTHONPATH": str(old / "layers/shared")}
        run_id = run(sys.executable, "-c", QUEUE_A_SWEEP, str(last_day), **as_old).strip()
        sqs = boto3.Session().client("sqs")
        waiting = sqs.receive_message(QueueUrl=names.queue_url, VisibilityTimeout=0)["Messages"]
        assert json.loads(waiting[0]["Body"])["format"] == 1

        deploy(sam, project, "--stack-name", "dayroll-dev")
        (mapping,) = functions.list_event_source_mappings()["EventSourceMappings"]
        functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=True)
        (message,) = eventually(received, 150)
        detail = json.loads(message["Body"])["detail"]
        # Only the new release's events have dependants.
        assert (detail["membership_id"], detail["terminated_on"], detail["dependants"]) == (
            "ends",
            str(last_day),
            [],
        )
        app = Dayroll.from_stack("dayroll-dev")
        assert app._backend.aws.stack == names
        eventually(lambda: app.schedules.progress("gym", "sweep", run_id).done, 30)
        assert [(m.membership_id, m.status) for m in app.memberships.page("gym").items] == [
            ("ends", "lapsed"),
            ("stays", "active"),
        ]
        assert not received()
