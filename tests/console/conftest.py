"""The console's page in Chromium, on a stack where one workspace's export has paused itself."""

import os
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from dayroll import Job
from dayroll.console.server import serve
from tests.console.pages import HOSTILE, Tab
from tests.support.scenes import at, someone_else

expect.set_options(timeout=15_000)


@pytest.fixture(scope="session")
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
    box.consoles_app = someone_else(box, workers=8)
    with closing(box.consoles_app._backend.aws), serve(box.consoles_app._backend, "ops") as console:
        box.broken, box.console, box.job = broken, console, job
        yield box


@pytest.fixture
def tab(browser, scene):
    problems, page = [], browser.new_page(viewport={"width": 1280, "height": 720})
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith(scene.console.url) or problems.append(r.url))
    page.clock.install()
    yield Tab(page, scene.console)
    page.close()
    assert problems == []
