"""Training a line model, and the tables of labels that it reads."""

import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from factories.books import build_tei
from factories.lines import COUPLETS, SENTENCES, SPEECHES, create_novel, create_play, get_page_texts

import genremap
from genremap.core.errors import InputError, ModelError
from genremap.lines.features import LineFeatures
from genremap.lines.line_types import (
    DRAMA,
    FOOTNOTE,
    OTHER,
    PROSE,
    RUNNING_HEADER,
    VERSE,
    build_type_mask,
)
from genremap.lines.model import LineModel
from genremap.lines.scanner import EMBEDDING_COUNT, SLOT_COUNT
from genremap.lines.table import read_line_labels
from genremap.readers.tei import parse_tei
from genremap.training.lines.rendered_examples import render_excerpts
from genremap.training.synthesis.text_pool import TextPool

torch = pytest.importorskip("torch")
HEADER = "htid,page,line,last_line,type\n"


def build_tei_play():
    speeches = "".join(f"<sp><speaker>Zork.</speaker><p>{text}</p></sp>" for text in SPEECHES * 12)
    stanza = "".join(f"<l>{line}</l>" for couplet in COUPLETS for line in couplet)
    prose = f"<p>{' '.join(SENTENCES)}</p>"
    return build_tei(f'<div>{prose * 4}<lg>{stanza}</lg></div><div type="act">{speeches}</div>')


def test_rendered_lines_keep_their_labels_through_every_augmentation():
    rng, document = random.Random(0), parse_tei(build_tei_play())
    pool = TextPool(rng)
    lines = [
        line
        for _ in range(60)
        for excerpt in render_excerpts(document, pool, rng, 1)
        for page in excerpt.pages
        for line in page
    ]
    masks = {line.type_mask for line in lines if line.text.strip()}
    assert masks >= set(
        map(build_type_mask, (RUNNING_HEADER, PROSE, VERSE, DRAMA, FOOTNOTE, OTHER))
    )
    assert 0 not in masks
    assert {line.type_mask for line in lines if "zork" in line.text.lower()} == {1 << DRAMA}
    assert not any("\n" in line.text for line in lines)


def test_exported_graph_matches_the_network():
    from genremap.training.lines.export import export_network
    from genremap.training.lines.network import LineNetwork

    torch.manual_seed(0)
    network = LineNetwork(5)
    features, ids = 9 * torch.randn(50, 5), torch.randint(EMBEDDING_COUNT, (50, SLOT_COUNT))
    expected = network(features[:, None], ids[:, None])[:, 0].softmax(-1).detach().numpy()
    lines = LineFeatures(np.zeros(50), np.arange(50), features.numpy(), ids.int().numpy())
    probabilities = LineModel(export_network(network), ()).predict_probabilities(lines)
    assert probabilities == pytest.approx(expected, abs=1e-4)


def test_model_learns_from_a_corrected_table_and_tei(tmp_path, write_zip, run):
    book = create_play()
    path = write_zip(tmp_path / "books/play.zip", get_page_texts(book))
    (tmp_path / "books/rendered.xml").write_bytes(build_tei_play())
    # Notes are labelled `other`, which the shipped model would not predict.
    expected = [line_type.replace("footnote", "other") for page in book for line_type, _ in page]
    genremap.classify_lines(path).assign(type=expected).to_csv(tmp_path / "labels.csv", index=False)
    model = tmp_path / "own.model"
    arguments = ["--labels", tmp_path / "labels.csv", "--steps", 60, "-o", model]
    assert "trained on 2 books" in run("train-lines", tmp_path / "books", *arguments).output
    assert zipfile.ZipFile(model).namelist() == ["manifest.json", "network.onnx"]
    run("lines", path, "--model", model, "-o", tmp_path / "lines.csv", "-j", 1)
    assert (pd.read_csv(tmp_path / "lines.csv")["type"] == expected).mean() > 0.95


def test_same_seed_gives_the_same_model(tmp_path):
    (path := tmp_path / "play.xml").write_bytes(build_tei_play())
    first, second, third = (genremap.train_line_model(path, steps=1, seed=s) for s in (1, 1, 2))
    assert first == second != third


def test_label_ids_match_after_a_spreadsheet_drops_leading_zeros(tmp_path, write_zip):
    book = write_zip(tmp_path / "0042.zip", get_page_texts(create_novel(3)))
    (labels := tmp_path / "labels.csv").write_text(HEADER + "42,0,1,9,prose")
    assert genremap.train_line_model(book, labels=labels, steps=1).trained_on == ("0042",)


def test_label_ranges_alternatives_and_overrides(tmp_path):
    rows = "a,3,0,2,Prose\na,3,2,,prose|other\na,4,0,,\nb,0,1.0,,running header\n"
    (path := tmp_path / "labels.csv").write_text(HEADER + rows)
    assert read_line_labels([path]) == {
        "a": {(3, 0): 1 << PROSE, (3, 1): 1 << PROSE, (3, 2): 1 << PROSE | 1 << OTHER},
        "b": {(0, 1): 1 << RUNNING_HEADER},
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("novel,0,0,,poem", "'poem' is not one of"),
        ("novel,-1,0,,prose", "page '-1' is not an index"),
        ("novel,0,5,4,prose", "last_line 4 is before line 5"),
        ("novel,0,900,,prose", "line 900 of page 0 is labelled, but does not exist"),
        ("emma,0,0,,prose", "not in the inputs: emma"),
    ],
)
def test_bad_labels_are_refused(tmp_path, write_zip, row, message):
    book = write_zip(tmp_path / "novel.zip", get_page_texts(create_novel(3)))
    (labels := tmp_path / "labels.csv").write_text(HEADER + row)
    with pytest.raises(InputError, match=message):
        genremap.train_line_model(book, labels=labels)


def test_training_without_labels_or_tei_is_refused(tmp_path, write_zip):
    book = write_zip(tmp_path / "novel.zip", get_page_texts(create_novel(3)))
    with pytest.raises(ModelError, match="nothing to train on"):
        genremap.train_line_model(book)
