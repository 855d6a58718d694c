"""One standing through each way in, and what it takes to start."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import urllib3

from benchmarks.meter import DELAY, measured, stack
from dayroll.cli import sandbox_note
from dayroll.console.server import serve
from tests.support.scenes import ROOT, enrol

CALLS = 500
PATH = "/workspaces/gym/memberships/m/standing"


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def door():
    with stack() as box, serve(box.backend, "bench") as server:
        for month in range(1, 13):
            enrol(box.app, "m", f"{month:02}-01", f"{month:02}-28")
        token = {"Authorization": f"Bearer {server.token}"}
        ways = {
            "Python": lambda: box.app.memberships.standing("gym", "m").entitled,
            "the API handler": lambda: box.request("GET", PATH, grants=["reader:gym"]).json()[
                "entitled"
            ],
            "loopback HTTP": lambda: urllib3.request(
                "GET", server.url + PATH, headers=token
            ).json()["entitled"],
        }
        for way, ask in ways.items():
            assert ask()
            with measured(box.app) as cost:
                times = [seconds(ask) for _ in range(CALLS)]
            worst = quantiles(times, n=100)[98] / DELAY
            yield (
                f"Standing through {way}",
                f"{cost.per(CALLS)}, 99th percentile {worst:.1f} delays",
            )


def cold():
    """Whole processes in turn, less the interpreter's own start."""
    load = "import json, runpy; handler = runpy.run_path('functions/{0}/app.py')['handler']\n"
    invoke = (
        "from types import SimpleNamespace as Context\n"
        "handler(json.load(open('events/{0}.json')), "
        "Context(aws_request_id='cold', get_remaining_time_in_millis=lambda: 55000))"
    )
    door_check = "| {'rawPath': '/workspaces/gym/members/m/standing'}, "
    at_the_door = invoke.format("api").replace(", Context(", f"{door_check}Context(")
    ready = "from dayroll.backend import Backend; Backend.from_env().aws.client('dynamodb')"
    cli = Path(sys.executable).with_name("dayroll")
    commands = {
        "nothing": ["-c", "pass"],
        "bare": ["-c", "import boto3; boto3.client('dynamodb')"],
        "Dispatcher's cold start, with one client": ["-c", load.format("dispatcher") + ready],
        "Dispatcher's cold start and first tick": ["-c", (load + invoke).format("dispatcher")],
        "Consumer's cold start and first message": ["-c", (load + invoke).format("consumer")],
        "API's cold start and first door check": ["-c", load.format("api") + at_the_door],
        "API's cold start and first other request": ["-c", (load + invoke).format("api")],
        "dayroll --help": [cli, "--help"],
        "dayroll memberships standing": [cli, "memberships", "standing", "gym", "m"],
    }
    with stack() as box, tempfile.TemporaryDirectory() as home:
        os.environ["DAYROLL_HOME"] = home
        os.environ["PYTHONPYCACHEPREFIX"] = home  # Bytecode for all, as in the layer.
        for name in ("DAYROLL_STACK", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        enrol(box.app, "m", "01-01", None)
        box.app.schedules.pause("gym", "sweep")
        times = {name: [] for name in commands}
        with sandbox_note.advertised(
            sandbox_note.RunningSandbox(box.endpoint_url, box.backend.aws.stack)
        ):
            for _ in range(15):
                for name, words in commands.items():
                    run = partial(
                        subprocess.run,
                        [sys.executable, *words],
                        cwd=ROOT,
                        check=True,
                        capture_output=True,
                    )
                    times[name].append(seconds(run))
    nothing, bare = median(times.pop("nothing")), median(times.pop("bare"))
    for name, taken in times.items():
        yield (
            name,
            f"{(median(taken) - nothing) / (bare - nothing):.2f} times boto3 with one client",
        )
