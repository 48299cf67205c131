"""Synthetic maps, so that tests do not depend on a model's predictions."""

import csv
import json

import numpy as np

from genremap.core.genres import BROAD_OF, GENRES
from genremap.core.volume import Record
from genremap.pages.confidence import Confidence
from genremap.pages.maps.encoding import encode_map
from genremap.pages.maps.volume_map import VolumeMap

NOVEL = ["front", "fic", "fic", "poe", "fic", "back"]


def create_map(volume_id, genres=NOVEL, confidence=0.9, year=1850, title="", **overrides):
    """Return a map with recorded precision 0.9 + confidence / 10 and recall 1 - confidence / 2."""
    targets = {"overall", *map(BROAD_OF.get, genres)} - {"paratext"}
    fields = {
        "record": Record(title, "Anon.", year),
        "model_name": "mine",
        "model_hash": "0",
        "fingerprint": volume_id,
        "words": [100] * len(genres),
        "probabilities": np.eye(len(GENRES))[[GENRES.index(genre) for genre in genres]],
    }
    values = Confidence(confidence, round(0.9 + confidence / 10, 3), round(1 - confidence / 2, 3))
    return VolumeMap(volume_id, genres, dict.fromkeys(targets, values), **fields | overrides)


def write_map(directory, volume_id, *arguments, published=False, **keywords):
    """Write the result of `create_map`. A `published` map has no `genremap` key."""
    document = json.loads(encode_map(create_map(volume_id, *arguments, **keywords)))
    if published:
        del document["genremap"]
    directory.mkdir(parents=True, exist_ok=True)
    (path := directory / f"{volume_id}.json").write_text(json.dumps(document))
    return path


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))
