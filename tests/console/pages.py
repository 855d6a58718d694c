"""Short ways to drive the console's page."""

from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=\"document.title='owned'\">"


class Tab:
    def __init__(self, page, console):
        self.page, self._console = page, console
        self.main, self.dialog = page.locator("main"), page.get_by_role("dialog")
        self.outdated = page.locator("#outdated")

    def open(self, route=""):
        self.page.goto(f"{self._console.link}#{route}")
        return self.loaded()

    def loaded(self):
        expect(self.page.get_by_role("heading", level=1)).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)
        return self

    def wait(self, seconds):
        """Move the page's clock on, so that what is due to be read again is read at once."""
        self.page.clock.fast_forward(seconds * 1000)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def group(self, name):
        return self.page.get_by_role("group", name=name, exact=True)

    def press(self, name, within=None):
        (within or self.main).get_by_role("button", name=name, exact=True).first.click()

    def act(self, name, within=None, confirm=None, **fields):
        """Press a button, fill its dialog's fields by their names, and confirm."""
        self.press(name, within)
        for field, text in fields.items():
            self.dialog.locator(f"[name={field}]").fill(text)
        self.press(confirm or name, self.dialog)
        expect(self.dialog).to_have_count(0)
