"""`dayroll simulate` as a whole process. BASELINE names another release's command to compare."""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from benchmarks.rosters import members
from tests.support.scenes import day

FIRST = day("06-01")
# The fields that an event has in every release.
FIELDS = ("type", "membership_id", "sequence", "status", "effective_on", "detected_on")


def timed(command, roster, nights):
    dates = ["--from", str(FIRST), "--to", str(FIRST + timedelta(nights - 1))]
    words = [command, "simulate", roster, *dates, "--grace-days", "3", "--json"]
    began = time.perf_counter()
    result = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
    taken = time.perf_counter() - began
    assert len(result["nights"]) == nights
    return taken, [[event[name] for name in FIELDS] for event in result["events"]]


def simulate():
    for count, nights in ((5_000, 90), (50_000, 30)):
        with tempfile.NamedTemporaryFile("w", suffix=".csv") as roster:
            print("id,start,end", *members(count), sep="\n", file=roster, flush=True)
            taken, events = timed(Path(sys.executable).with_name("dayroll"), roster.name, nights)
            figures = f"{len(events):,} events, {taken:.1f} s"
            if baseline := os.environ.get("BASELINE"):
                their_time, their_events = timed(baseline, roster.name, nights)
                assert events == their_events
                figures += f", {their_time / taken:.2f} times the baseline's rate"
        yield f"Simulating {nights} nights of {count:,} members", figures
