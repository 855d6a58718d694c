"""Each feature through Python, the API and the CLI, at a usual size and at ten times that.

A story sets its scene and yields a `Row` for each feature. Only the row's calls are measured.
"""

# ruff: noqa: B023  (A row's calls are made before its story goes on.)

import logging
import runpy
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import made_up
from benchmarks.made_up import FEW_END, GRACE_DAYS, MANY_END, household, long_id
from benchmarks.ways import Row, compare
from dayroll import FileOptions, WorkspaceSettings, brink, every
from dayroll.aws.objects import delete_some_under, keys_under
from tests.fleets import stories
from tests.support.doors import export
from tests.support.model import DAY
from tests.support.scenes import ROOT, at, day, enrol

ROSTER, FLEET, STORES = 200, 20, 10  # The usual sizes.
GYM, MINUTE = "/workspaces/gym", timedelta(minutes=1)
AMNESTY = {"through": day("06-20"), "reason": "outage"}
AS_OPTIONS = "--through 2026-06-20 --reason outage"


def features():
    yield "Feature", "Sizes | Requests | CPU in Python | In the API | In the CLI"
    for story in (desk, people, club, chain):
        yield from compare(story)
    yield from compare(stores, one_stack=True)


def load(app, households):
    with TemporaryDirectory() as folder:
        file = made_up.write(Path(folder, "roster.csv"), households)
        app.rosters.load(app.rosters.read(file, "gym", FileOptions()))


def desk(box, scale):
    """Single writes and door checks, on ten memberships."""
    random, ms, members = Random(scale), box.app.memberships, box.app.members
    terms, family, blocked = 12 * scale, 5 * scale, 20 * scale
    load(box.app, households := [household(random, day("06-20"), terms) for _ in range(10)])
    for h in households:
        get, path = partial(ms.get, "gym", h.id), f"{GYM}/memberships/{h.id}"
        term, kids = long_id(random), sorted(long_id(random) for _ in range(family))
        put = {"starts_on": day("06-21"), "ends_on": day("07-20"), "issued_at": box.now}
        yield Row(
            "A put with `issued_at`", f"{terms} terms",
            lambda: ms.put_term("gym", h.id, term, **put),
            (f"PUT {path}/terms/{term}", put | {"issued_at": box.now.isoformat()}),
            f"memberships put-term gym {h.id} {term} --starts-on 2026-06-21 --ends-on 2026-07-20 "
            f"--issued-at {box.now.isoformat()}",
            done=lambda: get().covered_through == day("07-20"),
        )  # fmt: skip
        yield Row(
            "A renewal with `year_ends`", f"{terms} terms",
            lambda: ms.renew("gym", h.id, "next", year_ends="12-31"),
            (f"POST {path}/renewals", {"term_id": "next", "year_ends": "12-31"}),
            f"memberships renew gym {h.id} next --year-ends 12-31",
            done=lambda: get().covered_through == day("12-31"),
        )  # fmt: skip
        yield Row(
            "A credit", f"{terms} terms",
            lambda: ms.put_credit("gym", h.id, "referral", 7),
            (f"PUT {path}/credits/referral", {"days": 7}),
            f"memberships credit gym {h.id} --id referral --days 7",
            done=lambda: get().covered_through == day("2027-01-07"),
        )  # fmt: skip
        yield Row(
            "Setting dependants", f"{family} dependants",
            lambda: ms.set_dependants("gym", h.id, kids),
            (f"PUT {path}/dependants", {"member_ids": kids}),
            f"memberships dependants gym {h.id} {' '.join(kids)}",
            done=lambda: get().dependants == kids,
        )  # fmt: skip
        yield Row(
            "The door check of a dependant", f"{terms} terms",
            lambda: ms.member_standing("gym", kids[0]),
            (f"GET {GYM}/members/{kids[0]}/standing",),
            f"memberships door gym {kids[0]}",
            shows=[h.id, "active"],
        )  # fmt: skip
        yield Row(
            "A block", f"{terms} terms",
            lambda: members.block("gym", h.holder, reason="damage"),
            (f"PUT {GYM}/members/{h.holder}/block", {"reason": "damage"}),
            f"members block gym {h.holder} --reason damage",
            done=lambda: ms.member_standing("gym", h.holder).blocked,
        )  # fmt: skip
    for person in (others := [long_id(random) for _ in range(blocked - len(households))]):
        members.block("gym", person, reason="unpaid damage", through=day("12-31"))
    yield Row(
        "Listing blocks, each", f"{blocked} blocks",
        lambda: list(every(partial(members.blocks, "gym"))),
        (f"GET {GYM}/blocks",),
        "members blocks gym --limit 0",
        units=blocked, shows=[*others, *(h.holder for h in households)],
    )  # fmt: skip
    made = [
        box.app.credits.give_to_all("gym", f"day-{n}", 1).change_id if n < 5 else
        box.app.workspaces.apply([WorkspaceSettings("gym", grace_days=1 + n % 9)])[0].change_id
        for n in range(10 * scale)
    ]  # fmt: skip
    yield Row(
        "Listing changes, each", f"{len(made)} changes",
        lambda: list(every(partial(box.app.changes.page, "gym"))),
        (f"GET {GYM}/changes",),
        "changes list gym --limit 0",
        units=len(made), shows=made,
    )  # fmt: skip


def people(box, scale):
    """Someone who holds half of their memberships, and is a dependant in the others."""
    random, app = Random(scale), box.app
    for what, held, writes in (("history entries", 2, 10 * scale), ("memberships", 2 * scale, 2)):
        person, ids = long_id(random), [long_id(random) for _ in range(held)]
        for n, name in enumerate(ids):
            enrol(app, name, "01-01", "06-20", member_id=name if n % 2 else person)
            app.memberships.set_dependants("gym", name, [person if n % 2 else long_id(random)])
            for more in range(1, writes - 1):
                enrol(app, name, "01-01", str(day("06-20") + more * DAY))
        size = held if what == "memberships" else held * writes
        yield Row(
            f"A data request, by {what}", f"{size} {what}",
            lambda: app.members.get("gym", person),
            (f"GET {GYM}/members/{person}",),
            f"members show gym {person} --json",
            shows=[*ids, rf"revision\W+{writes}"],
        )  # fmt: skip
        yield Row(
            f"Erasing a person, by {what}", f"{size} {what}",
            lambda: app.members.erase("gym", person),
            (f"POST {GYM}/members/{person}/erasure",),
            f"members erase gym {person} --yes",
            done=lambda: person not in str(app.memberships.page("gym"))
            + str([app.memberships.history("gym", name, limit=1000) for name in ids[1::2]]),
        )  # fmt: skip


def club(box, scale):
    """All that reads or writes a whole roster."""
    app, count = box.app, ROSTER * scale
    app.workspaces.change("gym", grace_days=GRACE_DAYS, brake_percent=20)
    load(app, roster := made_up.roster(count))
    box.run_until(box.now + 10 * MINUTE)
    row = partial(Row, size=f"{count:,} memberships", units=count)
    gym, paid_up = partial(app.workspaces.get, "gym"), sum(h.ends_on > MANY_END for h in roster)
    lapsed = [h for h in roster if h.ends_on < FEW_END]

    def counted(status):
        return app.memberships.counts("gym")[status]

    joined = Counter(f"{h.terms[0][2]:%Y-%m}" for h in roster)
    yield row(
        "A report of 24 months, each membership",
        python=lambda: app.reports.monthly("gym", day("2025-01-01"), day("12-31")),
        api=(f"GET {GYM}/report?first=2025-01&last=2026-12",),
        cli="report gym --from 2025-01 --to 2026-12",
        shows=[rf"{month}\D+\d+\D+\d+\D+{n}" for month, n in joined.items() if month > "2025"],
    )
    yield row(
        "Preview of a setting, each membership",
        python=lambda: app.workspaces.apply(
            [WorkspaceSettings("gym", grace_days=31)], dry_run=True
        ),
        api=(f"PUT {GYM}", {"grace_days": 31, "dry_run": True}),
        cli="workspaces change gym --grace-days 31 --dry-run",
        shows=[h.id for h in lapsed if h.ends_on >= day("05-01")],
    )
    back = {h.id: ("Family", "back", day("06-01"), day("06-30")) for h in lapsed[::4]}
    later = [replace(h, terms=[*h.terms, back[h.id]]) if h.id in back else h for h in roster]
    with TemporaryDirectory() as folder:
        file = made_up.write(Path(folder, "roster.csv"), later)
        yield row(
            "Preview of an import, each membership",
            python=lambda: app.rosters.load(app.rosters.read(file, "gym"), dry_run=True),
            cli=f"import {file} --tenant gym --dry-run",
            shows=list(back),
        )

    def have_the_credit():
        return len({line[:36] for line in export(app).splitlines() if "flood" in line})

    credits = partial(row, size=f"{paid_up:,} credits", units=paid_up)
    yield credits(
        "Bulk credit, each",
        python=lambda: app.credits.give_to_all("gym", "flood", 7),
        api=(f"POST {GYM}/credits", {"credit_id": "flood", "days": 7}),
        cli="memberships credit gym --all --id flood --days 7",
        done=lambda: have_the_credit() == paid_up,
    )
    change = app.changes.page("gym").items[0].change_id
    yield credits(
        "Showing a change (the API omits its ids)",
        python=lambda: (app.changes.get("gym", change), app.changes.membership_ids("gym", change)),
        api=(f"GET {GYM}/changes/{change}",),
        cli=f"changes show gym {change}",
        units=1,
        shows=[change, rf"changed\W+{paid_up}"],
    )
    yield credits(
        "Undo, each",
        python=lambda: app.changes.undo("gym", change),
        api=(f"POST {GYM}/changes/{change}/undo",),
        cli=f"changes undo gym {change}",
        done=lambda: have_the_credit() == 0,
    )

    few, many = (sum(h.ends_on == end for h in roster) for end in (FEW_END, MANY_END))
    for night, name, lapses, done in (
        ("06-02", "passes", few, lambda: counted("lapsed") == len(lapsed) + few),
        ("06-03", "trips", many, lambda: bool(gym().amnesties) and counted("grace") == many),
    ):
        box.jump_to(at(night))
        yield Row(
            f"A sweep in which the brake {name}, each lapse", f"{lapses} lapses",
            lambda: app.schedules.run_now("gym", "sweep"),
            (f"POST {GYM}/sweeps",),
            "sweep gym",
            units=lapses, then=box.drain, done=done,
        )  # fmt: skip

    def settle():
        box.run_until(box.now + 5 * MINUTE)

    settle()
    held = next(h.id for h in roster if h.ends_on == MANY_END)
    yield row(
        "Starting an amnesty, with its sweeps, each membership",
        python=lambda: app.amnesties.start("gym", **AMNESTY),
        api=(f"PUT {GYM}/amnesty", AMNESTY),
        cli=f"amnesty start gym {AS_OPTIONS}",
        then=settle,
        done=lambda: app.memberships.get("gym", held).access_through == AMNESTY["through"],
    )
    yield row(
        "Ending an amnesty, with its sweeps, each membership",
        python=lambda: app.amnesties.end("gym"),
        api=(f"DELETE {GYM}/amnesty",),
        cli="amnesty end gym",
        then=settle,
        done=lambda: counted("lapsed") == len(lapsed) + few + many,
    )
    yield row(
        "A resync, with its sweeps, each membership",
        python=lambda: app.events.resync("gym"),
        api=(f"POST {GYM}/events/resync",),
        cli="events resync gym",
        then=settle,
        done=lambda: (
            not gym().resyncing
            and app.memberships.get("gym", held).sequence > gym().sequence_floor > 0
        ),
    )
    app.workspaces.close("gym")
    yield row(
        "Deleting a tenant, each membership",
        python=lambda: app.deletions.request("gym"),
        api=(f"DELETE {GYM}",),
        cli="workspaces delete gym --yes",
        then=box.drain,
        done=lambda: not app.workspaces.page().items,
    )


def chain(box, scale):
    """A company's clubs, among a quarter as many of another company."""
    random, app, count = Random(scale), box.app, FLEET * scale
    zones = ("Europe/Lisbon", "America/Chicago", "Asia/Kolkata")
    ours, theirs = (sorted(long_id(random) for _ in range(n)) for n in (count, count // 4))
    app.workspaces.apply(
        [
            WorkspaceSettings(tenant, random.choice(zones), random.randint(0, 7), company)
            for company, tenants in (("acme", ours), ("other", theirs))
            for tenant in tenants
        ]
    )
    row = partial(Row, size=f"{count} workspaces", units=count)
    acme, file, of = app.fleets.of_company("acme"), ROOT / "examples/visits.py", "?company_id=acme"
    job = runpy.run_path(str(file))["visits"]

    def schedules():
        return list(every(app.schedules.overview))

    def visits(holds):
        return sum(bool(holds(s)) for s in schedules() if s.job == "visits")

    def in_amnesty():
        return sum(any(not a.ended for a in w.amnesties) for w in every(app.workspaces.page))

    yield row(
        "Adding a job to a fleet, each workspace",
        python=lambda: acme.add(job),
        cli=f"schedules add --company acme {file}",
        done=lambda: visits(lambda s: True) == count,
    )
    yield row(
        "Pausing it, each",
        python=lambda: acme.pause("visits"),
        api=(f"POST /schedules/visits/pause{of}",),
        cli="schedules pause --company acme visits",
        done=lambda: visits(lambda s: s.paused) == count,
    )
    yield row(
        "Its status while paused, each",
        python=schedules,
        api=("GET /schedules",),
        cli="status --company acme",
        shows=ours,
        exit_status=1,
    )
    yield row(
        "Resuming it, each",
        python=lambda: acme.resume("visits"),
        api=(f"POST /schedules/visits/resume{of}",),
        cli="schedules resume --company acme visits",
        done=lambda: visits(lambda s: not s.paused) == count,
    )
    yield row(
        "Requesting a backfill, each",
        python=lambda: acme.backfill("visits", day("05-01"), day("05-30")),
        api=(
            f"POST /schedules/visits/backfills{of}",
            {"first": "2026-05-01", "last": "2026-05-30"},
        ),
        cli="schedules backfill --company acme visits --from 2026-05-01 --to 2026-05-30",
        done=lambda: visits(lambda s: s.requests) == count,
    )
    run = app.schedules.get(ours[0], "visits").requests[0].run_id
    yield row(
        "Its progress, each",
        python=lambda: acme.progress("visits", run),
        api=(f"GET /schedules/visits/occurrences/{run}{of}",),
        cli=f"schedules progress --company acme visits {run}",
        shows=[rf"(left\W+{30 * count}|{30 * count} left)"],
    )
    yield row(
        "Cancelling it, each",
        python=lambda: acme.cancel("visits", run),
        api=(f"DELETE /schedules/visits/occurrences/{run}{of}",),
        cli=f"schedules cancel --company acme visits {run}",
        done=lambda: visits(lambda s: not s.requests) == count,
    )
    yield row(
        "Starting a fleet's amnesty, each",
        python=lambda: app.amnesties.start(acme.tenant_ids(), **AMNESTY),
        cli=f"amnesty start --company acme {AS_OPTIONS}",
        done=lambda: in_amnesty() == count,
    )
    yield row(
        "Ending a fleet's amnesty, each",
        python=lambda: app.amnesties.end(acme.tenant_ids()),
        cli="amnesty end --company acme",
        done=lambda: in_amnesty() == 0,
    )


def stores(box, scale):
    """Brink stores with two days of orders each, fetched without PAR's pace."""
    app, aws, count = box.app, box.backend.aws, STORES * scale
    row = partial(Row, size=f"{count} stores", units=count)
    first, last, span = day("05-31"), day("06-01"), "--from 2026-05-02 --to 2026-06-01"

    def has_an_unchanged_batch(store):
        return app.batches.between(store, first, first, status="unchanged").items

    with (
        stories.bound_stores(box, count, revisit=[1]) as par,
        patch.object(brink.Server, "rest", timedelta(0)),
        patch.object(brink.Server, "calls", 100),
    ):
        acme = app.fleets.of_company("acme")
        names = acme.tenant_ids()
        stories.finish(box, acme, acme.backfill("brink", first, first))
        # A revisit follows its night at once. Failing its first try lets it be measured alone.
        par.is_down = lambda: par.calls[-1].business_date == last
        with patch.object(logging.getLogger("dayroll"), "disabled", True):
            box.run_until(at("06-02", "06:00"))
        par.is_down = lambda: False
        assert not any(map(has_an_unchanged_batch, names))
        yield row(
            "A revisit that ends unchanged, each",
            python=lambda: box.run_until(box.now + 5 * MINUTE),
            done=lambda: all(map(has_an_unchanged_batch, names)),
        )
    yield row(
        "A month of a company's sales, each store",
        python=lambda: brink.fleet_sales(app, acme, day("05-02"), last),
        cli=f"brink sales --company acme {span}",
        shows=[str(par.net_sales(name, when)) for name in names for when in (first, last)],
    )
    while delete_some_under(aws, "-tables/"):
        pass
    yield row(
        "Requesting a company's table rebuild, each store",
        python=lambda: app.tables.rebuild(acme.tenant_ids()),
        cli="tables --rebuild --company acme",
        shows=[str(4 * count)],
    )
    yield row(
        "Requesting one store's table rebuild",
        python=lambda: app.tables.rebuild(names[0]),
        api=(f"POST /workspaces/{names[0]}/tables/rebuild",),
        cli=f"tables --rebuild {names[0]}",
        units=1,
        shows=["4"],
    )
    yield row(
        "A rebuild's copying, each file",
        python=lambda: box.run_until(box.now + 10 * MINUTE),
        units=8 * count,
        done=lambda: len(list(keys_under(aws, "-tables/"))) == 8 * count,
    )
    box.deploy([stories.with_normalize(brink.orders.stages["brink.normalize"].work, 2)])
    yield row(
        "Listing stale stages, each store",
        python=lambda: app.batches.stale_in(acme.tenant_ids(), day("05-02"), last),
        api=("GET /stale?first=2026-05-02&last=2026-06-01",),
        cli=f"batches list --company acme --stale {span} --limit 0",
        shows=[*names, "2 is deployed"],
    )
