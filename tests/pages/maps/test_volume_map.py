import inspect
import json
from dataclasses import replace

import pytest
from factories.maps import create_map, write_map

import genremap
from genremap.core.errors import GenremapError, OutputError

GENRES = ["front", "non", "bio", "bio", "poe", "ads"]


@pytest.mark.parametrize(
    ("genre", "expected"),
    [
        ("poe", [4]),
        (" Poetry", [4]),
        ("biography", [2, 3]),
        ("bio", [2, 3]),
        ("non", [1, 2, 3]),
        ("non-fiction", [1, 2, 3]),
        ("paratext", [0, 5]),
        ("ads", [5]),
        ("drama", []),
    ],
)
def test_pages_of_accepts_names_and_codes(genre, expected):
    assert create_map("a", GENRES).pages_of(genre) == expected


@pytest.mark.parametrize("genre", ["lyr", "index", "sonnets", None])
def test_pages_of_rejects_genres_that_a_map_does_not_distinguish(genre):
    with pytest.raises(GenremapError, match="is not one of nonfiction, fiction"):
        create_map("a", GENRES).pages_of(genre)


@pytest.mark.parametrize(
    ("genres", "expected_code", "expected_name"),
    [
        (["front"] * 3 + ["dra", "dra", "non"] + ["back"] * 9, "dra", "drama"),
        (["ads"] * 9 + ["bio"], "non", "nonfiction"),
        (["non", "bio", "bio", "fic", "fic"], "non", "nonfiction"),
        (["poe", "fic"], "fic", "fiction"),
        (["front", "back", "back"], "back", "back"),
    ],
)
def test_main_genre_is_paratext_only_if_all_pages_are(
    tmp_path, genres, expected_code, expected_name
):
    volume_map = create_map("a", genres)
    document = json.loads((path := volume_map.save(tmp_path)).read_bytes())
    assert volume_map.main_genre == document["added_metadata"]["maxgenre"] == expected_code
    assert genremap.read_volume_table(path).main_genre.tolist() == [expected_name]


def test_save_round_trips_to_a_file_or_a_directory(tmp_path):
    volume_map = create_map("a", GENRES, title="Née")
    assert volume_map.save(tmp_path / "maps") == tmp_path / "maps" / "a.json"
    for _ in range(2):
        loaded = genremap.read_map(volume_map.save(str(tmp_path / "copy.json")))
        assert loaded.to_frame().equals(volume_map.to_frame())
        assert (loaded.record, loaded.confidence) == (volume_map.record, volume_map.confidence)


@pytest.mark.parametrize("writer", ["save", "classify"])
def test_save_replaces_a_map_only_if_it_is_unedited(writer, run, sample, tmp_path):
    original = genremap.classify(sample)
    path = tmp_path / "maps" / f"{original.id}.json"
    corrected = replace(original, genres=original.genres[::-1])
    if writer == "save":
        original.save(path)
    else:
        run("classify", sample, "-o", path.parent, "--jobs", 1)
    content = path.read_bytes()
    path.write_bytes(edited_content := content.replace(b'"0":"front"', b'"0":"ads"'))
    with pytest.raises(OutputError, match="has been edited since genremap wrote it"):
        corrected.save(path)
    assert path.read_bytes() == edited_content
    path.write_bytes(content)
    assert genremap.read_map(corrected.save(path)).genres == corrected.genres


def test_save_does_not_replace_another_file(tmp_path):
    (notes := tmp_path / "notes.json").write_text(json.dumps({"mine": 1}))
    other_scan = write_map(tmp_path, "a", fingerprint="other")
    for path in (notes, other_scan, write_map(tmp_path, "b")):
        content = path.read_bytes()
        with pytest.raises(OutputError, match="not a map of this volume"):
            create_map("a").save(path)
        assert path.read_bytes() == content
    with pytest.raises(OutputError, match=r"use the extension \.json"):
        create_map("a").save(tmp_path / "a.csv")


def test_repr_is_short_and_str_lists_every_section():
    volume_map = create_map("a", ["fic", "poe"] * 200)
    assert "8 fiction, and 391 more sections (confidence: " in repr(volume_map)
    assert "398 fiction, 399 poetry (confidence: " in str(volume_map)


def test_method_signatures_resolve():
    assert inspect.signature(genremap.VolumeMap.to_frame).return_annotation == "pd.DataFrame"
    assert list(inspect.signature(genremap.read_maps).parameters) == ["maps"]
