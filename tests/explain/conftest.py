import shutil

import pytest
from support.browser import browser, no_browser  # noqa: F401


@pytest.fixture
def visit(browser, tmp_path):  # noqa: F811
    """Opens HTML from a file. No page may log anything, fail, or ask for anything else."""
    context, trouble = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)

    def open_page(html, width=1400, height=1000):
        path = tmp_path / f"{len(context.pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: (trouble.append("a dialog"), dialog.dismiss()))
        page.on("request", lambda sent: sent.url == path.as_uri() or trouble.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert trouble == []


@pytest.fixture
def firefox(tmp_path_factory):
    """No page may log anything or fail."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        no_browser("there is no firefox on PATH")
    from support.firefox import started

    with started(path, tmp_path_factory.mktemp("profile")) as running:
        yield running
        assert running.logged == []
