"""Test the notice that a first run prints while numba compiles."""

import os
import subprocess
import sys
from contextlib import ExitStack

PROGRAM = """
import numpy as np
from genremap.extraction.word_counts import find_chunks
find_chunks(np.zeros(0, np.uint8))
print("compiled", flush=True)
input()
"""


def collect_errors(cache_directory, process_count):
    """Return the standard error of concurrent processes that share `cache_directory`."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", PROGRAM]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen(command, env=environment, text=True, **pipes))
            for _ in range(process_count)
        ]
        assert all(process.stdout.readline() == "compiled\n" for process in processes)
        return "".join(process.communicate("\n")[1] for process in processes)


def test_notice_is_printed_once_and_only_when_compiling(tmp_path):
    assert collect_errors(tmp_path, process_count=2).count("Compiling genremap") == 1
    assert collect_errors(tmp_path, process_count=1) == ""


def test_notice_of_a_process_pool_is_logged_by_the_parent(tmp_path):
    program = (
        "import logging; from genremap.batch.executors import map_in_order\n"
        "logging.basicConfig(format='parent: %(message)s')\n"
        "list(map_in_order(abs, [1, 2], abs, jobs=2))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert result.stderr.startswith(b"parent: Compiling genremap")
    assert collect_errors(tmp_path, process_count=1) == ""
