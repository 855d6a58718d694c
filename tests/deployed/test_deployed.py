import json
import os
import platform
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import awslambdaric
import boto3
import pytest
import urllib3
import yaml

from dayroll.backend import Backend
from dayroll.local import sandbox
from dayroll.local.emulator import emulator, free_port, is_listening, pointed_at
from dayroll.local.template import properties
from tests.support.scenes import ROOT


def eventually(look, seconds):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def test_sam_validates_the_template(sam):
    assert "is a valid SAM Template" in sam("validate", "--lint")


def test_the_layer_is_lean_and_compiled(built):
    site = built / "Layer/python"
    assert not {"cli", "console", "local"} & {path.name for path in (site / "dayroll").iterdir()}
    for package in ("dayroll", "botocore"):
        assert (site / package / "__pycache__/__init__.cpython-313.pyc").exists()
    assert sum(path.stat().st_size for path in site.rglob("*")) < 100 * 2**20


@contextmanager
def runtime(built, function):
    """The function under AWS's Runtime Interface Emulator, with the layer as its only packages."""
    name = "aws-lambda-rie-" + platform.machine().replace("aarch64", "arm64")
    (rie,) = ROOT.glob(f".tools/sam/lib/*/site-packages/samcli/local/rapid/{name}")
    packages = Path(awslambdaric.__file__).parents[1]
    client = built.parent / "runtime-client"
    client.mkdir(exist_ok=True)
    for pattern in ("awslambdaric*", "runtime_client*", "simplejson", "snapshot_restore*"):
        for path in packages.glob(pattern):
            (client / path.name).unlink(missing_ok=True)
            (client / path.name).symlink_to(path)
    address = f"127.0.0.1:{free_port()}"
    command = [
        *(rie, "--runtime-interface-emulator-address", address),
        *("--runtime-api-address", f"127.0.0.1:{free_port()}"),
        *(sys.executable, "-S", "-m", "awslambdaric", "app.handler"),
    ]
    # As under `sam local invoke`, only the template's variables say where the emulator is.
    closed = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}
    environment = os.environ | closed | {"PYTHONPATH": f"{built}/Layer/python:{client}"}
    log = built.parent / f"{function}.log"
    with (
        log.open("w") as out,
        subprocess.Popen(
            command,
            cwd=built / function,
            env=environment,
            stdout=out,
            stderr=out,
            start_new_session=True,
        ) as process,
    ):
        try:
            eventually(lambda: is_listening(f"http://{address}"), 20)
            yield f"http://{address}/2015-03-31/functions/function/invocations", log
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("function", "sample", "expected", "logged"),
    [
        ("Dispatcher", "dispatcher", {"queued": 0}, '"Heartbeat"'),
        ("Consumer", "consumer", {"batchItemFailures": []}, '"tenant_id":"gym","job":"sweep"'),
        ("ApiFunction", "api", {"statusCode": 200}, "REPORT"),
    ],
)
def test_each_built_function_answers_its_sample_event(
    built, ministack_url, function, sample, expected, logged
):
    with sandbox(endpoint_url=ministack_url) as box, runtime(built, function) as (url, log):
        box.app.workspaces.add("gym", timezone="UTC", grace_days=0)
        box.app.schedules.run_now("gym", "sweep")
        reply = urllib3.request(
            "POST", url, body=(ROOT / f"events/{sample}.json").read_bytes(), timeout=60
        )
        assert reply.json().items() >= expected.items()
        eventually(lambda: logged in log.read_text(), 10)


def subscribe(bus):
    sqs, events = (boto3.Session().client(service) for service in ("sqs", "events"))
    url = sqs.create_queue(QueueName="subscriber")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"][
        "QueueArn"
    ]
    pattern = json.dumps({"source": ["dayroll"], "detail-type": ["membership.terminated"]})
    events.put_rule(Name="ended", EventBusName=bus, EventPattern=pattern)
    events.put_targets(Rule="ended", EventBusName=bus, Targets=[{"Id": "1", "Arn": arn}])
    return lambda: sqs.receive_message(QueueUrl=url).get("Messages")


def for_ministack(built):
    """ministack refuses metric math, and its queue poller fails on a number from a parameter."""
    template = yaml.safe_load((built / "template.yaml").read_text())
    resources = template["Resources"]
    for name in [name for name, r in resources.items() if "Metrics" in r.get("Properties", {})]:
        del resources[name]
    scaling = resources["Consumer"]["Properties"]["Events"]["Work"]["Properties"]["ScalingConfig"]
    scaling["MaximumConcurrency"] = template["Parameters"]["ConsumerConcurrency"]["Default"]
    (path := built / "ministack.yaml").write_text(yaml.safe_dump(template))
    return path


def test_the_deployed_schedule_and_queue_sweep_a_member_out(sam, built, tmp_path):
    def dayroll(*words):
        command = [Path(sys.executable).with_name("dayroll"), "--stack", "dayroll-dev", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    with emulator() as url, pointed_at(url):
        deploy = ("deploy", "--template-file", for_ministack(built))
        deploy += ("--config-file", ROOT / "samconfig.toml")
        # ministack has no AWS::Events::Archive.
        sam(*deploy, "--parameter-overrides", "EventArchiveDays=0")
        dynamodb, table = boto3.Session().client("dynamodb"), properties("Table")
        shape = ("AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes", "BillingMode")
        dynamodb.create_table(TableName="restored", **{part: table[part] for part in shape})
        api = "EventArchiveDays=0 JwtIssuer=https://issuer.invalid JwtAudience=apps"
        api += " ExistingTableName=restored"
        assert "ApiUrl" in sam(
            *deploy, "--config-env", "prod", "--no-confirm-changeset", "--parameter-overrides", api
        )
        assert [a["Name"] for a in boto3.Session().client("apigatewayv2").get_apis()["Items"]] == [
            "dayroll-prod"
        ]
        assert Backend.from_stack("dayroll-prod").aws.stack.table_name == "restored"
        assert len(dynamodb.list_tables()["TableNames"]) == 2
        received = subscribe(Backend.from_stack("dayroll-dev").aws.stack.bus_name)

        # The real clock cannot jump. Moving a workspace 26 hours east brings its next midnight.
        last_day = (datetime.now(UTC) - timedelta(hours=12)).date()
        (tmp_path / "m.csv").write_text(
            f"id,start,end\nends,2026-01-01,{last_day}\nstays,2026-01-01,never"
        )
        dayroll("workspaces", "add", "gym", "--timezone", "Etc/GMT+12", "--grace-days", "0")
        dayroll("import", tmp_path / "m.csv", "--tenant", "gym")
        dayroll("workspaces", "change", "gym", "--timezone", "Etc/GMT-14")

        (message,) = eventually(received, 150)
        detail = json.loads(message["Body"])["detail"]
        assert (detail["membership_id"], detail["terminated_on"]) == ("ends", str(last_day))
        eventually(lambda: "succeeded" in dayroll("schedules", "history", "gym"), 30)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_simulates(source, tmp_path):
    uv = ROOT / ".tools/uv/bin/uv"
    if source == "wheel":
        subprocess.run([uv, "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
    where = next(tmp_path.glob("*.whl")).as_uri() if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run(
        [uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "env"], check=True
    )
    install = [
        uv,
        "pip",
        "install",
        "--quiet",
        "--python",
        tmp_path / "env",
        f"dayroll[local] @ {where}",
    ]
    subprocess.run(install, check=True, cwd=tmp_path)
    (tmp_path / "m.csv").write_text("id,start,end\nm,2026-01-01,2026-03-01")
    simulate = [
        tmp_path / "env/bin/dayroll",
        "simulate",
        "m.csv",
        "--from",
        "2026-03-02",
        "--to",
        "2026-03-02",
    ]
    assert "with 1 termination." in subprocess.check_output(simulate, cwd=tmp_path, text=True)
    assert list(tmp_path.glob("env/lib/*/site-packages/dayroll/console/static/main.js"))
