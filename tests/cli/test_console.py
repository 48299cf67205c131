"""What the command line prints to a terminal, to a log and to a console of another encoding."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from genremap.cli import reporting


@pytest.mark.skipif(os.name != "posix", reason="uses a pseudo-terminal")
def test_terminal_shows_a_bar_with_failures_above_it_and_erases_it(sample, tmp_path):
    (broken := tmp_path / "broken.zip").write_text("not a zip")
    controller, terminal = os.openpty()
    arguments = ["classify", broken, sample, "-o", tmp_path / "maps", "-j1"]
    with subprocess.Popen(
        [sys.executable, "-m", "genremap", *arguments],
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120", "PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        content = b""
        with suppress(OSError):  # Linux reports the end of the output as EIO.
            while chunk := os.read(controller, 1 << 16):
                content += chunk
        os.close(controller)
        assert process.stdout.read().startswith(b"Wrote 1 map to ")
    screen, erase_line, show_cursor = content.decode(), "\x1b[2K", "\x1b[?25h"
    assert process.returncode == 1
    assert f"{erase_line}Failed: {broken}: the file is not a zip\r\n" in screen
    assert " 2 volumes" in screen.rpartition("━")[2]
    assert screen.endswith(erase_line) and show_cursor in screen


def test_log_gets_a_line_for_each_interval(monkeypatch, capsys):
    seconds = 0
    monkeypatch.setattr(reporting.time, "monotonic", lambda: seconds)
    with reporting.show_progress("volumes") as progress:
        for seconds in range(10, 70, 10):
            progress(seconds * 50, 6000 if seconds > 30 else None)
    assert capsys.readouterr().err.splitlines() == [
        "1,500 volumes, 50.0 a second",
        "3,000 of 6,000 volumes, 50.0 a second, 0:01:00 left",
    ]


def test_name_outside_the_console_encoding_is_escaped(sample, tmp_path):
    book = shutil.copy(sample, tmp_path / "Łódź.zip")
    command = [sys.executable, "-m", "genremap", "classify", book]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output.decode("cp1252").startswith(r"\u0141ód\u017a: ")


def test_warning_keeps_its_line_breaks(sample, tmp_path):
    (catalogue := tmp_path / "catalogue.csv").write_text("id,title\nother,Emma\n")
    arguments = ["explain", sample, "--page", "0", "--metadata", catalogue]
    process = subprocess.run(
        [sys.executable, "-m", "genremap", *arguments], capture_output=True, text=True, check=True
    )
    assert "Records that match no volume: other.\nVolumes that match no record: " in process.stderr


def test_count_of_one_has_a_singular_noun(run, tmp_path):
    (table := tmp_path / "titles.csv").write_text("title\nEmma\n")
    result = run("titles", "predict", table, "-o", tmp_path / "genres.csv")
    assert result.stdout.startswith("Wrote 1 row to ")
