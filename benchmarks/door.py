"""One standing through each way in."""

from statistics import quantiles

import urllib3

from benchmarks.meter import DELAY, measured, seconds, stack
from dayroll.console.server import serve
from tests.support.scenes import enrol

CALLS = 500
PATH = "/workspaces/gym/memberships/m/standing"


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
