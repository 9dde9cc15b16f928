import shutil

import pytest


@pytest.fixture
def page():
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB").new_page()
        page.fetched = []
        page.on("request", lambda request: page.fetched.append(request.url))
        expect.set_options(timeout=20_000)
        yield page
