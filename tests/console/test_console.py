"""The console's server, and what its page shows of nights and lets an operator do."""

from datetime import timedelta

import urllib3
from playwright.sync_api import expect

from dayroll import StageKey, WorkspaceSettings
from dayroll.console.server import serve
from tests.console.pages import HOSTILE
from tests.support.scenes import at, day, enrol

MINUTE = timedelta(minutes=1)


def test_the_server_needs_its_token_and_answers_only_its_own_page(box):
    with serve(box.backend, "ops") as console:

        def status(**headers):
            sent = {"Authorization": f"Bearer {console.token}"} | headers
            return urllib3.request(
                "POST", f"{console.url}/workspaces/gym/schedules/sweep/pause", headers=sent
            ).status

        assert status(Authorization="") == status(Authorization="Bearer wrong") == 403
        assert status(Host="rebound.invalid") == status(Origin="https://site.invalid") == 403
        assert not box.app.schedules.get("gym", "sweep").paused
        assert status(Origin=console.url) == 200
        assert box.app.schedules.get("gym", "sweep").paused.by == "ops"


def test_a_paused_night_shows_its_whole_cause_and_every_action_where_it_is_opened(tab, scene):
    row = tab.open().main.locator("tbody").first
    expect(row).to_contain_text(f"ConnectionError: the source refused {HOSTILE}")
    assert "token" not in tab.page.url
    row.get_by_label("2026-06-02: paused").click()
    job = tab.region("Job export")
    expect(job).to_contain_text("Paused at 2026-06-02 01:21: 5 failures in a row")
    expect(job.get_by_role("button", name="Skip 2 Jun")).to_be_visible()

    tab.press("Resume", job)
    expect(job.get_by_role("button", name="Pause")).to_be_visible()
    scene.run_until(scene.now)
    tab.wait(4)
    expect(job).to_contain_text("next retry at 2026-06-02 12:01")
    scene.broken.clear()
    tab.press("Retry now", job)
    expect(tab.page.get_by_role("status")).to_contain_text("next tick")
    scene.run_until(scene.now + MINUTE)
    tab.wait(4)
    expect(job.get_by_role("heading", level=2)).to_have_text("export done")


def test_a_request_that_fails_before_it_has_a_batch_shows_its_error_and_is_cancelled(tab, scene):
    scene.deploy([])
    scene.app.schedules.rerun("gym", "export", day("05-20"))
    scene.drain()
    job = tab.open("/workspaces/gym/days/2026-05-20").region("Job export")
    expect(job).to_contain_text("the consumer has no job 'export'")
    tab.act("Cancel rerun", job)
    expect(job).to_contain_text("cancelled")
    expect(job).to_contain_text("the consumer has no job 'export'")
    assert not scene.app.schedules.get("gym", "export").requests


def test_failures_come_first_and_the_totals_are_those_of_the_status_command(tab, scene):
    app = scene.app
    app.workspaces.apply([WorkspaceSettings(name, "UTC", 0) for name in ("a", "b", "c")])
    app.workspaces.apply([WorkspaceSettings(name, closed=True) for name in ("a", "b", "c")])
    for tenant in ("acme", "gym"):
        app.schedules.pause(tenant, "sweep")
    app.schedules.rerun("acme", "export", day("06-02"), from_stage="fetch", only=True)
    scene.drain()
    scene.broken.add("gym")
    app.schedules.rerun("gym", "export", day("06-02"))
    scene.drain()
    rows = tab.open().main.locator("tbody")
    expect(tab.main).to_contain_text("Trouble in 3 of 6 schedules")
    expect(rows.nth(4)).to_contain_text("Stale: 2 Jun")
    assert [row.get_attribute("aria-label") for row in rows.all()] == [
        *("export of zenith", "sweep of acme", "sweep of gym"),
        *("export of gym", "export of acme", "sweep of zenith"),
    ]
    expect(rows.nth(3)).to_contain_text("rerun of 2026-06-02")
    tab.press("Show 3 closed schedules")
    expect(rows).to_have_count(9)


def test_a_fleets_backfill_shows_its_progress_and_is_resumed(tab, scene):
    scene.app.fleets.all().backfill("export", day("05-30"), day("05-31"))
    scene.run_until(at("06-02", "14:00"))
    backfills = tab.open().region("Backfills")
    expect(backfills).to_contain_text("4 of 6 dates done · 1 stopped · 1 left")
    scene.broken.clear()
    tab.press("Resume all that failed")
    expect(tab.page.get_by_role("status")).to_contain_text("Resumed 1 schedule")
    scene.run_until(scene.now + MINUTE)
    tab.wait(6)
    expect(tab.main).to_contain_text("6 schedules, none behind")
    expect(backfills).to_have_count(0)


def test_a_hostile_name_stays_inert(tab, scene):
    enrol(scene.app, HOSTILE, "05-01", "06-05", "zenith", term=HOSTILE, plan=HOSTILE)
    tab.open().main.get_by_role("link", name="zenith").first.click()
    for place in (0, 1):  # The membership, and then its holder.
        tab.main.get_by_role("link", name=HOSTILE).first.click()
        expect(tab.main).to_contain_text(["Membership · held by", "At the door"][place])
        expect(tab.page.get_by_role("heading", name=HOSTILE, level=1)).to_be_visible()
    for _ in range(3):
        expect(tab.main).to_contain_text(HOSTILE)
        assert (tab.main.locator("img").count(), tab.page.title() != "owned") == (0, True)
        tab.page.go_back()


def test_a_dialog_closes_on_navigation_keeps_its_text_on_refusal_and_returns_the_focus(tab, scene):
    key = StageKey("gym", day("06-02"), "fetch")
    scene.app.schedules.rerun("gym", "export", key.business_date)
    scene.drain()
    tab.open("/workspaces/gym/days/2026-06-01").main.get_by_role("link", name="Later").click()
    tab.press("Rerun", fetch := tab.group("fetch"))
    tab.page.go_back()
    expect(tab.dialog).to_have_count(0)
    tab.page.go_forward()
    assert scene.take_messages() == []

    tab.press("Roll back", fetch)
    expect(tab.dialog).to_contain_text("will be stale until they are rerun: load")
    tab.dialog.get_by_label("Reason").fill("wrong feed")
    scene.app.schedules.rerun("gym", "export", key.business_date)
    scene.drain()
    tab.press("Roll back", tab.dialog)
    expect(tab.dialog.get_by_role("alert")).to_contain_text("has changed since you opened it")
    expect(tab.dialog.get_by_label("Reason")).to_have_value("wrong feed")
    expect(fetch.locator("tbody tr")).to_have_count(3)
    tab.page.keyboard.press("Escape")
    expect(fetch.locator("tr", has_text="1 ").get_by_role("button").last).to_be_focused()

    tab.page.keyboard.press("Enter")
    tab.page.keyboard.type("wrong feed\n")
    expect(fetch).to_contain_text("Restored by ops: wrong feed")
    expect(tab.group("load")).to_contain_text("Stale")
    assert scene.app.current.get(key).attempt == 1


def test_search_rows_and_scroll_are_kept_on_back_and_not_all_rows_are_drawn(tab, scene):
    scene.app.workspaces.apply([WorkspaceSettings(f"club-{n}", "UTC", 0) for n in range(150)])
    rows, search = tab.open().main.locator("tbody"), tab.page.get_by_role("searchbox")
    expect(rows).to_have_count(100)
    search.fill("club")
    tab.press("Show more (50 left)")
    (last := rows.last.get_by_role("link")).scroll_into_view_if_needed()
    scrolled = tab.page.evaluate("scrollY")
    last.click()
    expect(tab.region("Members")).to_be_visible()
    tab.page.go_back()
    expect(search).to_have_value("club")
    assert (rows.count(), tab.page.evaluate("scrollY")) == (150, scrolled) and scrolled > 1000
