import gzip

import pytest

from genremap.core.errors import InputError
from genremap.core.genres import FINE_CODES
from genremap.labels.parser import find_label_files, read_labels


@pytest.mark.parametrize(
    "text",
    [
        "0\ttitle\n1\tlet\n2\tfic\n",
        "0\ttitle\n1\tlet\n2\tfic",
        "\ufeff0\tTitle\r\n\r\n1\tLET \r\n2\tfic\r\n\t\r\n",
        "mdp.39015063872017\n0\ttitle\n1\tlet\n2\tfic",
        'My labels\npage;genre\n2;"fic"\n0;title\n1;let\n;\n',
        "0.0\ttitle\n1.0\tlet\n2.0\tfic\n",
        "0 title\r1,let\r2  fic\r",
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    (plain := tmp_path / "a.map").write_bytes(text.encode())
    (compressed := tmp_path / "a.map.gz").write_bytes(gzip.compress(text.encode()))
    for path in (plain, compressed):
        assert [FINE_CODES[code] for code in read_labels(path)] == ["title", "let", "fic"]
    assert find_label_files(tmp_path) == {"a": plain}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("page,genre\n", "no line has"),
        ("0\tfic\n1\tnovel\n", "line 2: 'novel' is not one of"),
        ("1\tfic\n2\tfic\n", "page 0 has no label"),
        ("0\tfic|non\n", "page 0 has several labels"),
        ("0\tfront matter\n1\tfic\n", "line 1 is not a page number and a genre"),
        ("0\tfic\n0\tpoe\n", "second label"),
        ("0\tfic\n1\n", "line 2 is not a page number and a genre"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "a.map").write_text(text)
    with pytest.raises(InputError, match=f"a.map: .*{cause}"):
        read_labels(path)
