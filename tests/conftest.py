import os
import signal
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from factories.paths import ROOT
from hypothesis import settings

from genremap.cli import main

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
