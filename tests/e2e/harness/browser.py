"""muster's web UI in headless Chromium. A test file gets these fixtures through pytest_plugins."""

import os
import shutil
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.waiting import DEADLINE_SECONDS


@contextmanager
def chromium():
    name = os.environ.get("MUSTER_BROWSER") or "chromium"
    program = shutil.which(name)
    assert program, f"{name} is not on PATH: install it, or set MUSTER_BROWSER"
    expect.set_options(timeout=DEADLINE_SECONDS * 1000)
    flags = ["--disable-gpu", "--disable-quic", "--disable-sync"]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=flags)) as browser,
    ):
        yield browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def ui(browser, sandbox, muster):
    """A script error, or a request to another origin, fails the test."""
    with browser.new_context(viewport={"width": 1600, "height": 900}) as context:
        ui = Ui(context.new_page(), sandbox)
        yield ui
        assert ui.faults == []


# The text of whatever is wider than its box, and so is cut off or has to be scrolled to. Editors
# and logs scroll by design. Tables, a meter's tick and a chart's labels overhang their parents.
_CUT_OFF = """[...document.querySelectorAll("html, nav, main *")]
    .filter((each) => !each.closest(".log, .editor, select, input, .chart, .unseen, .devices"))
    .filter((each) => each.textContent && each.clientWidth)
    .filter((each) => each.scrollWidth > each.clientWidth + 2)
    .filter((each) => each.matches("html, .scroller") ||
                      !each.matches(".meter, :has(.scroller, .meter, .chart)"))
    .map((each) => `${each.tagName}.${each.className}: ${each.textContent.slice(0, 200)}`)"""


class Ui:
    """`page` is Playwright's. Things are found by role and name, as a screen reader finds them."""

    def __init__(self, page, sandbox):
        self.page = page
        self.faults = []
        self._sandbox = sandbox
        self._origin = f"http://127.0.0.1:{sandbox.settings.ports['muster']}/"
        page.set_default_timeout(DEADLINE_SECONDS * 1000)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", self._check_request)
        page.on("console", self._check_message)

    def open(self, route="/"):
        self.page.goto(f"{self._origin}#{route}")

    def open_as_administrator(self, route="/"):
        self.page.goto(self._sandbox.ui_address())
        expect(self.button("admin")).to_be_visible()
        self.open(route)

    def sign_in(self, token):
        """In the dialog, which must be open."""
        self.page.get_by_label("Token").fill(token)
        self.confirm("Sign in")

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def confirm(self, label):
        self.page.get_by_role("dialog").get_by_role("button", name=label, exact=True).click()

    def shows(self, text):
        __tracebackhide__ = True
        expect(self.page.locator("body")).to_contain_text(text)

    def cut_off(self):
        """What cannot be read whole, at a laptop's width or a phone's."""
        size = self.page.viewport_size
        found = []
        for width in (1280, 390):
            self.page.set_viewport_size({"width": width, "height": 800})
            found += [f"at {width}: {text}" for text in self.page.evaluate(_CUT_OFF)]
        self.page.set_viewport_size(size)
        return found

    def new_tab(self):
        """Of the same browser, so it shares the connections. Its faults count as this one's."""
        tab = Ui(self.page.context.new_page(), self._sandbox)
        tab.faults = self.faults
        return tab

    def _check_request(self, request):
        if not request.url.removeprefix("blob:").startswith(self._origin):
            self.faults.append(f"a request to {request.url}")

    def _check_message(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)
