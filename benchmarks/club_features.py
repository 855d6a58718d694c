"""The stories of `features.py` that are about one club's members."""

# ruff: noqa: B023  (A row's calls are made before its story goes on.)

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks import made_up
from benchmarks.made_up import FEW_END, GRACE_DAYS, MANY_END, household, long_id
from benchmarks.ways import Row
from dayroll import FileOptions, WorkspaceSettings, every
from tests.support.doors import export
from tests.support.model import DAY
from tests.support.scenes import at, day, enrol

ROSTER = 200  # The usual size.
GYM, MINUTE = "/workspaces/gym", timedelta(minutes=1)
AMNESTY = {"through": day("06-20"), "reason": "outage"}
AS_OPTIONS = "--through 2026-06-20 --reason outage"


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
            holder, dependant = (long_id(random), person) if n % 2 else (person, long_id(random))
            enrol(app, name, "01-01", "06-20", member_id=holder)
            app.memberships.set_dependants("gym", name, [dependant])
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
