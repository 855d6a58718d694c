"""Seeded rosters: households, plans, credits, freezes, several terms and long ids."""

import csv
import json
from dataclasses import dataclass, field
from random import Random
from uuid import UUID

from tests.support.model import DAY
from tests.support.scenes import day

GRACE_DAYS = 3
# With that grace, these ends lapse on the next two nights: a few, and enough to trip the brake.
FEW_END, MANY_END = day("05-29"), day("05-30")
PLANS = ("Off-peak", "Family", "Student 16-25", "Corporate (Müller & Söhne)", "Swim only")
_HEADER = "membership_id member_id plan term_id starts_on ends_on freezes dependant_ids day_credits"


def long_id(random):
    return str(UUID(int=random.getrandbits(128)))


@dataclass
class Household:
    id: str
    holder: str
    terms: list  # Each has a plan, an id, and its first and last days.
    dependants: list
    freeze: str = ""
    credits: list = field(default_factory=list)

    @property
    def ends_on(self):
        return self.terms[-1][-1]


def household(random, ends_on, terms=None):
    """Its terms adjoin, and are all of 30 days or all of 365."""
    days = 30 if terms or random.random() < 0.5 else 365
    count = terms or random.randint(1, 12 if days == 30 else 3)
    ends = [ends_on - n * days * DAY for n in reversed(range(count))]
    listed = [(random.choice(PLANS), long_id(random), e - (days - 1) * DAY, e) for e in ends]
    dependants = [long_id(random) for _ in range(random.choice([0, 0, 0, 0, 0, 1, 2, 4]))]
    return Household(long_id(random), long_id(random), listed, dependants)


def roster(count):
    """On 1 June, 5% and 25% are about to lapse, 20% have lapsed, and the rest are paid up."""
    random, made = Random(count), []
    for n in range(count):
        share = n / count
        if share < 0.3:
            made.append(household(random, FEW_END if share < 0.05 else MANY_END))
        elif share < 0.5:
            made.append(household(random, day("05-20") - random.randint(0, 150) * DAY))
        else:
            made.append(one := household(random, day("06-10") + random.randint(0, 19) * DAY))
            if random.random() < 0.3:
                one.credits = [["referral", random.randint(1, 14), "2026-05-15"]]
            if random.random() < 0.2:
                first = one.ends_on - random.randint(26, 29) * DAY
                one.freeze = f"{first}..{min(first + 6 * DAY, day('05-31'))}" * (first.month < 6)
    random.shuffle(made)
    return made


def write(path, households):
    with path.open("w", newline="", encoding="utf-8") as file:
        out = csv.writer(file)
        out.writerow(_HEADER.split())
        for h in households:
            lists = [json.dumps(values) if values else "" for values in (h.dependants, h.credits)]
            out.writerows([h.id, h.holder, *term, h.freeze, *lists] for term in h.terms)
    return path
