"""The console follows what happens elsewhere, or says how old it is."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import wire
from tests.support.scenes import at, enrol, load, many

GYM = "/workspaces/gym"


def tile(tab, status):
    return tab.main.locator(".tile", has_text=status)


def test_an_open_page_follows_a_renewal_and_a_sweep_and_keeps_what_was_typed_and_paged(tab, scene):
    load(
        scene.app, *many(30, "2026-12-31"), "a,2026-01-01,2026-06-02", "gone,2026-01-01,2026-01-31"
    )
    expect(tab.open(f"{GYM}/memberships/gone").main).to_contain_text("Has no rights")
    scene.app.memberships.renew("gym", "gone", "inv", "P1M")
    tab.wait(4)
    expect(tab.region("Standing")).to_contain_text("Has rights")
    expect(tab.region("History")).to_contain_text("renew")

    tab.open(GYM).press("Show more", members := tab.region("Members"))
    expect(members.locator("tbody tr")).to_have_count(32)
    (search := tab.page.get_by_role("searchbox")).fill("half-typ")
    scene.run_until(at("06-03", "00:01"))
    tab.wait(4)
    expect(tile(tab, "grace")).to_contain_text("1")
    expect(members.locator("tbody tr")).to_have_count(31)
    expect(search).to_be_focused()
    members.get_by_role("link", name="gone").first.click()
    tab.page.go_back()
    expect(search).to_have_value("half-typ")
    assert members.locator("tbody tr").count() == 31


def test_on_a_slow_link_the_pressed_tile_and_the_list_always_match(tab, scene):
    load(scene.app, "gone,2026-01-01,2026-01-31", "soon,2026-07-01,2026-07-31")
    tab.open(GYM)
    held = []
    tab.page.route("**/memberships?status=lapsed*", lambda route: held.append(route))
    tile(tab, "lapsed").click()
    expect(tab.region("Members").locator("tbody tr")).to_have_count(0)
    tile(tab, "upcoming").click()
    expect(tab.region("Members").locator("tbody")).to_contain_text("soon")
    with tab.page.expect_response("**/memberships?status=lapsed*"):
        held[0].continue_()
    tab.wait(5)
    expect(tile(tab, "upcoming")).to_have_attribute("aria-pressed", "true")
    expect(tab.region("Members").locator("tbody")).not_to_contain_text("gone")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("ThrottlingException", "AWS is throttling"),
        ("ExpiredTokenException", "credentials have expired"),
    ],
)
def test_while_reads_fail_the_page_says_why_and_how_old_it_is_and_then_recovers(
    tab, scene, code, said
):
    scene.app.workspaces.close("zenith")
    expect(tab.open().main).to_contain_text("none behind")
    with wire.intercepted(scene.consoles_app, lambda call: wire.error(code)):
        tab.wait(120)
        expect(tab.outdated).to_contain_text(said)
        expect(tab.main).to_contain_text("This was read 2 min ago")
    tab.wait(4)
    expect(tab.outdated).to_be_hidden()


def test_a_stopped_server_and_one_failing_panel_are_each_said(tab, scene):
    tab.page.route("**/counts", lambda route: route.abort())
    expect(tab.open(GYM).region("Members")).to_contain_text("Cannot be read")
    expect(tab.group("Forecast")).to_be_visible()
    tab.page.unroute("**/counts")
    tab.wait(4)
    expect(tile(tab, "active")).to_be_visible()
    scene.console.shutdown()
    scene.console.server_close()
    tab.wait(4)
    expect(tab.outdated).to_contain_text("server does not answer")


def test_counts_catch_up_with_an_index_that_lags_behind_the_event(tab, scene):
    tab.open(GYM)
    lagged = []

    def lag(call):
        if call.body.get("Select") == "COUNT":
            lagged.append(call)
            return wire.reply({"Count": 0})
        return None

    with wire.intercepted(scene.consoles_app, lag):
        enrol(scene.app, "m", "06-01", "12-31")
        with tab.page.expect_response("**/counts"):
            tab.wait(4)
        expect(tab.region("Events")).to_contain_text("membership.changed")
    assert lagged and tile(tab, "active").inner_text().startswith("0")
    tab.wait(21)
    expect(tile(tab, "active")).to_contain_text("1")


def test_while_nothing_changes_an_open_page_reads_no_part_of_the_roster(tab, scene):
    load(scene.app, *many(50, "2026-12-31"))
    tab.open(GYM)
    with wire.recorded(scene.consoles_app) as calls:
        for _ in range(3):
            with tab.page.expect_response("**/events*"):
                tab.wait(40)
        expect(tab.region("Members")).to_contain_text("Read 2 min ago")
    read = json.dumps([call.body for call in calls])
    assert calls and "COUNT" not in read and "MEMBERSHIP#" not in read
