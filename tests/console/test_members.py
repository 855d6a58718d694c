"""What support staff see of members in the console, and what they can do."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.scenes import at, day, enrol, load, many

GYM = "/workspaces/gym"


def test_the_finder_labels_both_kinds_of_id_and_a_persons_page_has_all_that_they_hold(tab, scene):
    enrol(scene.app, "1001", "05-01", "12-31", member_id="2002")
    enrol(scene.app, "old", "01-01", "01-31", member_id="1001")
    enrol(scene.app, "family", "01-01", "02-28", member_id="2002")
    scene.app.memberships.set_dependants("gym", "family", ["1001"])
    tab.open(GYM).page.get_by_role("searchbox").fill(" 1001 ")
    tab.page.keyboard.press("Enter")
    expect(tab.group("Person")).to_contain_text("refused")
    expect(tab.group("Membership")).to_contain_text("active held by the person 2002")
    tab.group("Person").get_by_role("link").click()
    expect(tab.region("At the door")).to_contain_text("refused on 2026-06-02")
    expect(tab.region("Membership old")).to_contain_text("Holds old")
    expect(tab.region("Membership family")).to_contain_text("Is a dependant on family")
    expect(tab.region("Membership family")).to_contain_text("held by 2002")


def test_a_person_is_renewed_frozen_credited_blocked_and_cancelled(tab, scene):
    enrol(scene.app, "m", "01-01", "01-31", member_id="p")
    door = tab.open(f"{GYM}/members/p").region("At the door")
    tab.act("Renew", term_id="inv-2")
    expect(door).to_contain_text("may enter")
    tab.act("Freeze", starts_on="2026-06-10", ends_on="2026-06-14")
    tab.act("Credit", days="2")
    expect(tab.main).to_contain_text("it lapses on 2026-07-10")
    tab.act("Block", reason="unpaid locker")
    expect(door).to_contain_text("refused")
    tab.act("Lift block")
    tab.act("Cancel membership", last_day="2026-06-20")
    expect(tab.main).to_contain_text("It is cancelled from 2026-06-21")
    record = scene.app.memberships.get("gym", "m")
    assert (record.standing.access_through, record.terms[-1].term_id) == (day("06-09"), "inv-2")


def test_every_period_freeze_and_credit_is_dated_and_history_is_in_the_workspaces_zone(tab, scene):
    app = scene.app
    app.workspaces.add("east", timezone="Pacific/Auckland", grace_days=2)
    for month in range(1, 6):
        enrol(app, "m", f"0{month}-01", f"0{month}-10", "east")
    enrol(app, "m", "06-01", "06-30", "east")
    enrol(app, "m", "2027-01-01", "2999-01-01", "east")
    app.memberships.freeze("east", "m", starts_on=day("06-10"), ends_on=day("06-10"))
    app.memberships.put_credit("east", "m", "flood", 3)
    periods = tab.open("/workspaces/east/memberships/m").region("Periods").locator("tbody tr")
    expect(periods).to_have_count(23)
    expect(periods.first).to_contain_text("2026-01-012026-01-10")
    expect(periods.nth(17)).to_contain_text(
        "4 earned days, from frozen days given back and credits"
    )
    expect(tab.region("Standing")).to_contain_text(
        "it lapses on 2026-07-07, its first day without rights. "
        "Its 2 grace days: 2026-07-05 through 2026-07-06."
    )
    expect(tab.region("Credits")).to_contain_text("flood2026-06-033")
    expect(tab.region("History")).to_contain_text("2026-06-03 00:00")
    widths = tab.main.locator(".span.term, .span.frozen").evaluate_all(
        "all => all.map(e => e.offsetWidth)"
    )
    assert min(widths) >= 7 and sorted(widths)[3] > 20


def test_the_forecast_totals_each_night_opens_its_list_and_follows_a_manual_sweep(tab, scene):
    load(
        scene.app,
        *many(30, "2026-06-04"),
        *many(12, "2026-06-09", "n"),
        *many(200, "2026-12-31", "z"),
    )
    scene.app.workspaces.add("new", timezone="UTC", grace_days=0)
    scene.app.schedules.run_now("new", "sweep")
    scene.drain()
    tab.open(GYM).press("Forecast for 2026-06-11: 12")
    changes = tab.group("The night's changes")
    expect(changes).to_contain_text("2026-06-11: 12 changes, 12 terminations")
    expect(changes.locator("tbody tr")).to_have_count(10)
    tab.press("Show more", changes)
    expect(changes.locator("tbody tr")).to_have_count(12)
    expect(changes.locator("tbody tr").first).to_contain_text("n000000")
    expect(
        tab.group("Months").get_by_label("With rights at the end of 2026-05: 242")
    ).to_be_visible()
    expect(
        tab.open("/workspaces/new").main.get_by_label("Changed on 2026-06-02: 0")
    ).to_be_visible()


@pytest.mark.parametrize("width", [1280, 375])
def test_long_ids_push_nothing_out_of_sight(tab, scene, width):
    tenant, name = (
        "3f2b8c1e-5a47-4d09-b1c6-7e0f9a2d4c85",
        "sub_1QxYzAbCdEfGhIjKlMnOpQrStUvWxYz0123456789",
    )
    scene.app.workspaces.add(tenant, timezone="UTC", grace_days=0)
    scene.app.schedules.add(tenant, scene.job)
    enrol(
        scene.app,
        name,
        "05-01",
        "06-05",
        tenant,
        term=f"in_{name}",
        member_id=f"cus_{name}",
        actor=name,
    )
    scene.broken.add(tenant)
    scene.run_until(at("06-03", "00:02"))
    tab.page.set_viewport_size({"width": width, "height": 720})
    for view in ("", "/days/2026-06-03", f"/memberships/{name}", f"/members/cus_{name}", None):
        tab.open("/" if view is None else f"/workspaces/{tenant}{view}")
        furthest = tab.main.locator("td, p, button, h1").evaluate_all(
            "all => Math.max(...all.map(e => e.getBoundingClientRect().right))"
        )
        assert furthest <= width, view


def test_the_brakes_amnesty_is_extended_and_ended_and_an_import_is_undone(tab, scene):
    load(scene.app, *many(25, "2026-06-01"))
    scene.run_until(at("06-03", "09:00"))
    banner = tab.open(GYM).region("Amnesty")
    expect(banner).to_contain_text("The brake is holding a mass lapse")
    tab.act("Extend", through="2026-06-09", reason="billing is down")
    expect(banner).to_contain_text("through 2026-06-09. Reason: billing is down (ops)")

    tab.press("Undo")
    expect(tab.dialog).to_contain_text("lost by 25")
    tab.dialog.get_by_label("Take rights from 25 memberships").check()
    tab.press("Undo", tab.dialog)
    expect(tab.region("Bulk changes")).to_contain_text("undone")
    scene.app.amnesties.start("gym", first=day("08-01"), through=day("08-02"), reason="planned")
    tab.wait(4)
    expect(banner).to_contain_text("Planned amnesty")
    expect(banner).to_contain_text("through 2026-06-09")
    tab.act("End", confirm="End amnesty")
    tab.act("Drop")
    expect(banner).to_have_count(0)
    scene.run_until(scene.now + timedelta(minutes=2))
    assert scene.app.memberships.counts("gym")["grace"] == 0


def test_a_member_is_found_and_renewed_by_keyboard_alone(tab, scene):
    enrol(scene.app, "m", "01-01", "01-31", member_id="p")
    keyboard = tab.open().page.keyboard

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(30):
            keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError("the Tab key does not reach it")

    tab_to(tab.main.get_by_role("link", name="gym").first)
    keyboard.press("Enter")
    tab_to(tab.region("Members").get_by_role("searchbox"))
    keyboard.type("p\n")
    tab_to(tab.group("Person").get_by_role("link"))
    keyboard.press("Enter")
    tab_to(renew := tab.main.get_by_role("button", name="Renew"))
    keyboard.press("Enter")
    tab_to(tab.dialog.get_by_label("Invoice"))
    keyboard.press("Enter")
    expect(tab.region("At the door")).to_contain_text("may enter")
    expect(renew).to_be_focused()


def test_a_dialog_is_refused_if_its_membership_changed_and_a_cancelled_rejoin_is_withdrawn(
    tab, scene
):
    memberships = scene.app.memberships
    enrol(scene.app, "m", "01-01", "06-30")
    tab.open(f"{GYM}/memberships/m").press("Cancel membership")
    memberships.renew("gym", "m", "year", "P1Y")
    tab.press("Cancel membership", tab.dialog)
    expect(tab.dialog).to_contain_text("nothing was done")
    assert memberships.get("gym", "m").cancellation is None
    tab.press("Close", tab.dialog)

    memberships.cancel("gym", "m", day("05-01"))
    memberships.renew("gym", "m", "back", "P1M", rejoin=True)
    memberships.cancel("gym", "m")
    tab.wait(4)
    tab.act("Withdraw cancellation")
    assert memberships.get("gym", "m").standing.entitled
