"""Any roster survives an export and an import unchanged."""

from contextlib import suppress
from datetime import date, timedelta
from random import Random

import pytest

from dayroll import DayrollError
from tests.rosters.test_import_export import export
from tests.support.scenes import day, roster

AWKWARD = [
    *("NA", "null", "None", "-", "nan", "0", "007", "7", "7.0", "4E+15", "1,2E+5", "#REF!", "#N/A"),
    *("=1+1", '="7"', "'7", "''", "'#REF!", "@a", "+1", "Total", "a  b", 'a"b', "a;b|c", "é日本"),
    *("membership_id", "2026-01-01", "lifetime", "\\N", "\ufffd"),
]
ODD_DAYS = [date(1900, 1, 1), date(1970, 1, 1), date(2569, 2, 1), date(2990, 1, 1)]


def random_write(random, memberships, name):
    def text():
        return "".join(random.choices(AWKWARD, k=random.choice([1, 1, 1, 2])))

    first = day("06-01") + timedelta(random.randint(-60, 60))
    first = random.choice(ODD_DAYS) if random.random() < 0.1 else first
    last = random.choice([None, first, first + timedelta(random.randint(1, 90))])
    term = {"starts_on": first, "ends_on": last, "grace_days": random.choice([None, 0, 5])}
    term |= {
        "member_id": text(),
        "plan": random.choice([None, text()]),
        "rejoin": random.random() < 0.3,
    }
    term_id = random.choice(AWKWARD[:12])
    writes = [
        *[lambda: memberships.put_term("gym", name, term_id, **term)] * 4,
        lambda: memberships.remove_term("gym", name, term_id),
        lambda: memberships.set_dependants("gym", name, [text(), text()]),
        lambda: memberships.put_credit("gym", name, term_id, 7),
        lambda: memberships.cancel("gym", name, first),
        lambda: memberships.freeze("gym", name, first, last, credit=random.random() < 0.5),
    ]
    with suppress(DayrollError):
        random.choice(writes)()


@pytest.mark.parametrize("seed", range(2))
def test_a_random_roster_survives_export_and_import(app, seed):
    random = Random(seed)
    for name in random.choices(AWKWARD, k=120):
        random_write(random, app.memberships, name)
    text = export(app)
    assert text.count("\n") > 40

    (again,) = app.rosters.load(roster(text))
    assert (again.created, again.changed, again.held_back) == (0, 0, 0)
    app.workspaces.add("copy", timezone="UTC", grace_days=app.workspaces.get("gym").grace_days)
    app.rosters.load(roster(text, "copy"))
    assert export(app, "copy") == text
