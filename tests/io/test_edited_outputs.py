"""A command replaces its earlier table, unless the user has corrected it."""

import pytest
from factories.paths import STORED_DIRECTORY

import genremap

TAG_MODEL = STORED_DIRECTORY / "tag_format_1" / "tags.model"


@pytest.mark.parametrize("command", ["lines", "table", "tags"])
def test_an_edited_table_is_not_replaced(command, run, sample, tmp_path):
    genremap.classify(sample).save(map_path := tmp_path / "map.json")
    arguments = {
        "lines": [sample, "-j", 1],
        "table": [map_path],
        "tags": ["predict", sample, "--model", TAG_MODEL, "-j", 1],
    }[command] + ["-o", output := tmp_path / "output.csv"]
    for _ in range(2):
        run(command, *arguments)
    header, rows = output.read_bytes().split(b"\n", 1)
    output.write_bytes(edited := header + b"\n" + rows.upper())
    assert "has been edited" in run(command, *arguments, status=2).stderr
    assert output.read_bytes() == edited
