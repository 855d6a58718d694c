"""The console's server, and its page in Chromium."""

import os
import shutil
from datetime import timedelta

import pytest
import urllib3
from playwright.sync_api import expect, sync_playwright

from dayroll import Job, StageKey
from dayroll.console.server import serve
from dayroll.workspaces.workspace import WorkspaceSettings
from tests.support.scenes import at, day, enrol, someone_else

HOSTILE = "<img src=x onerror=\"document.title='owned'\">"


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("the browser tests need Chromium on PATH, or named by CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def scene(on_ministack):
    """Three workspaces. The export of "zenith" has failed until it paused."""
    job, broken = Job("export"), {"zenith"}

    @job.stage()
    def fetch(run):
        if run.tenant_id in broken:
            raise ConnectionError(f"the source refused {HOSTILE}")

    job.stage(name="load", upstream=fetch)(lambda run: {"rows": 3})
    box = on_ministack(jobs=[job])
    for tenant in ("acme", "gym", "zenith"):
        box.app.workspaces.add(tenant, timezone="UTC", grace_days=1, company_id=HOSTILE)
        box.app.schedules.add(tenant, job)
    box.run_until(at("06-02", "12:00"))
    with serve(someone_else(box, workers=8)._backend, "ops") as console:
        box.broken, box.console = broken, console
        yield box


@pytest.fixture
def page(browser, scene):
    problems = []
    page = browser.new_page()
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url.startswith(scene.console.url) or problems.append(r.url))
    page.goto(scene.console.link)
    yield page
    page.close()
    assert problems == []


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


def test_an_operator_finds_the_failing_workspace_reads_its_error_and_watches_it_recover(
    page, scene
):
    first = page.locator("tbody tr").first
    expect(first.get_by_label("2026-06-02: paused")).to_be_visible()
    assert "token" not in page.url
    first.get_by_role("link", name="zenith").click()
    schedule = page.get_by_role("group", name="export")
    expect(schedule).to_contain_text("ConnectionError: the source refused")

    scene.broken.clear()
    schedule.get_by_role("button", name="Resume").click()
    expect(schedule.get_by_role("button", name="Pause")).to_be_visible()
    scene.run_until(scene.now + timedelta(minutes=1))
    expect(schedule.get_by_label("2026-06-02: done")).to_be_visible(timeout=15_000)


def test_a_hostile_name_stays_inert(page, scene):
    enrol(scene.app, HOSTILE, "05-01", "06-05", "zenith", term=HOSTILE, plan=HOSTILE)
    page.get_by_role("link", name="zenith").first.click()
    page.get_by_role("link", name=HOSTILE).first.click()
    expect(page.get_by_role("heading", name=HOSTILE)).to_be_visible()
    expect(page.get_by_role("img", name="Timeline")).to_contain_text("grace")
    for _ in range(2):
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert (page.locator("main img").count(), page.title() != "owned") == (0, True)
        page.go_back()


def test_a_stage_is_rerun_and_rolled_back_only_after_confirmation(page, scene):
    key = StageKey("gym", day("06-02"), "fetch")
    page.goto(f"{scene.console.url}/#/workspaces/gym/days/2026-06-02")
    fetch, dialog = page.get_by_role("region", name="fetch"), page.get_by_role("dialog")
    fetch.get_by_role("button", name="Rerun").click()
    dialog.get_by_role("button", name="Cancel").click()
    assert scene.take_messages() == []
    fetch.get_by_role("button", name="Rerun").click()
    dialog.get_by_label("Only this stage").check()
    dialog.get_by_role("button", name="Rerun").click()
    expect(page.get_by_role("status")).to_contain_text("queued")
    scene.drain()
    expect(page.get_by_role("region", name="load")).to_contain_text("Stale", timeout=15_000)

    fetch.get_by_role("button", name="Roll back").click()
    dialog.get_by_label("Reason").fill("wrong feed")
    dialog.get_by_role("button", name="Roll back").click()
    expect(fetch).to_contain_text("Restored by ops: wrong feed")
    assert scene.app.current.get(key).attempt == 1


def test_1000_workspaces_are_searched_without_drawing_them_all(page, scene):
    scene.app.workspaces.apply([WorkspaceSettings(f"club-{n}", "UTC", 0) for n in range(1000)])
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(100, timeout=15_000)
    page.get_by_role("searchbox").fill("club-999")
    expect(page.locator("tbody tr")).to_have_count(1)
