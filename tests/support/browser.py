"""Debian's headless Chromium, for the HTML report. It is kept offline: a page can open only files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert program, "Chromium is missing; scripts/test installs it"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        yield browser
        browser.close()


@contextmanager
def opened(browser: Browser, file: Path, **options: Any) -> Iterator[Page]:
    """The page, which must raise no error and ask for nothing but itself."""
    with browser.new_context(**{"offline": True, "viewport": {"width": 1366, "height": 900}, **options}) as context:
        page = context.new_page()
        page.set_default_timeout(20_000)
        trouble: list[str] = []
        page.on("pageerror", lambda error: trouble.append(error.message))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: trouble.append(request.url))
        page.goto(file.as_uri())
        yield page
        assert trouble == [file.as_uri()], trouble
