"""Page, line, tag and title models are resolved, loaded and saved by the same rules."""

import shutil

import pytest
from factories.paths import STORED_DIRECTORY

import genremap
from genremap import tags, titles
from genremap.core.errors import ModelError, OutputError
from genremap.lines.model import load_line_model

LOADERS = {
    "page": (genremap.load_model, "paper"),
    "line": (load_line_model, None),
    "tag": (tags.load_model, STORED_DIRECTORY / "tag_format_1" / "tags.model"),
    "title": (titles.load_model, STORED_DIRECTORY / "format_1" / "title-ngrams.model"),
}


@pytest.mark.parametrize("model_type", LOADERS)
def test_model_replaces_and_loads_only_its_own_type(model_type, tmp_path):
    load_model, name = LOADERS[model_type]
    model = load_model(name)
    for _ in range(2):
        model.save(tmp_path / "own.model")
    assert type(load_model(tmp_path / "own.model")) is type(model)

    load_other, other_name = LOADERS["line" if model_type == "tag" else "tag"]
    load_other(other_name).save(tmp_path / "other.model")
    for file_name in ("thesis.txt", "thesis", "thesis.model"):
        (tmp_path / file_name).write_text("Chapter 1")
    for path in [tmp_path / "other.model", *tmp_path.glob("thesis*")]:
        expected = path.read_bytes()
        with pytest.raises(OutputError, match="cannot write"):
            model.save(path)
        assert path.read_bytes() == expected
    with pytest.raises(ModelError, match=f"is not a {model_type} model: train one"):
        load_model(tmp_path / "other.model")
    with pytest.raises(ModelError, match="is not a model file"):
        load_model(tmp_path / "missing.model")


def test_model_file_takes_precedence_over_a_shipped_name_but_not_the_default(
    run, sample, tmp_path, monkeypatch
):
    shipped_hashes = {name: genremap.load_model(name).hash for name in ("paper", "context")}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper").write_text("A user's text")
    stored_path = shutil.copy(STORED_DIRECTORY / "format_1" / "paper.model", "context")
    assert genremap.load_model("paper").hash == shipped_hashes["paper"]
    assert genremap.load_model(stored_path).hash not in shipped_hashes.values()
    run("classify", sample, "-o", "maps")
    assert next(genremap.read_maps("maps")).model_hash == shipped_hashes["context"]
