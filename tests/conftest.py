import os
import shutil
import signal
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from factories.paths import ROOT
from hypothesis import settings

from genremap.cli import main

BROWSER_TIMEOUT_MS = 90_000
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150)
settings.load_profile("seeded")

# A background job and its children ignore SIGINT, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """Real books and labels, which are not part of the repository."""
    directory = Path(os.environ.get("GENREMAP_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("needs the real books: set GENREMAP_DATA to their directory")
    return directory


@pytest.fixture(scope="session")
def sample():
    return ROOT / "examples" / "sample.miscellany.zip"


@pytest.fixture(scope="session")
def sample_pages(sample):
    with zipfile.ZipFile(sample) as archive:
        return tuple(archive.read(name).decode() for name in archive.namelist())


@pytest.fixture(scope="session")
def sample_labels(sample):
    return tuple(sample.with_suffix(".map").read_text().split()[1::2])


@pytest.fixture(scope="session")
def write_zip():
    def write_pages(path, pages):
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for sequence, page in enumerate(pages, 1):
                archive.writestr(f"book/{sequence:08}.txt", page)
        return path

    return write_pages


@pytest.fixture(scope="session")
def run():
    """Call the command line in this process, and check its exit status."""

    def run_command(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run_command


@pytest.fixture(scope="module")
def chromium():
    if not (executable := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=BROWSER_TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def browser_context(chromium):
    """A browser profile in which no script may throw, and no request may leave loopback."""
    errors, hosts = [], set()
    with chromium.new_context(viewport={"width": 1280, "height": 630}) as context:
        context.set_default_timeout(BROWSER_TIMEOUT_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield context
    assert not errors
    assert hosts <= {"127.0.0.1", None}  # A file URL has no host.
