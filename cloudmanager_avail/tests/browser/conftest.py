"""These tests need Chromium, and a new `minicloud up --dashboard`."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tools.minicloud.cloud import Cloud

# A page refreshes every five seconds, and the cores are shared with Nova.
expect.set_options(timeout=90_000)


@pytest.fixture(scope="session")
def cloud():
    return Cloud.load()


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    assert program, "Chromium is missing"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def log_in(browser, cloud, stack):
    """Return a user's page. A dialog or a script's error fails the test."""
    surprises = []

    def open_page(user, path="/availability/"):
        context = stack.enter_context(
            browser.new_context(base_url=cloud.url("horizon"))
        )
        context.set_default_timeout(90_000)
        page = context.new_page()
        page.on("dialog", lambda d: (surprises.append(d), d.dismiss()))
        page.on("pageerror", lambda error: surprises.append(error))
        page.goto(path)
        page.locator("[name=username]").fill(user)
        page.locator("[name=password]").fill(cloud.password)
        page.keyboard.press("Enter")
        expect(page.locator("#availability-time")).to_contain_text("As of")
        return page

    yield open_page
    assert surprises == []
