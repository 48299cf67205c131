"""A trained page model, and its serialization."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from genremap.core.counts import WORD_COLUMN
from genremap.core.errors import ModelError
from genremap.io.model_archive import (
    MANIFEST,
    Manifest,
    Members,
    decode_array,
    encode_array,
    encode_manifest,
)
from genremap.pages.confidence import Calibration
from genremap.pages.hmm import Smoother
from genremap.pages.logistic_scorer import LogisticScorer
from genremap.pages.neural_scorer import ContextScorer, OnnxGraph
from genremap.pages.prediction import PageModel
from genremap.pages.registry import PAGE_MODELS

_GRAPH_MEMBER = "networks.onnx"
_SCORER_TYPES: dict[str, type[Any]] = {"paper": LogisticScorer, "context": ContextScorer}


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """A page model with its calibration, as `train` returns it and `classify` uses it."""

    name: str
    pages: PageModel
    calibration: Calibration
    # The training volumes, so that evaluation can exclude them and renamed copies of them.
    trained_on: tuple[str, ...]
    training_fingerprints: tuple[str, ...] = ()

    def save(self, path: str | Path) -> None:
        """Write the model to `path`, which may replace only another page model."""
        PAGE_MODELS.save_members(path, self._members)

    def is_trained_on(self, volume_id: str, fingerprint: str) -> bool:
        """Return whether a volume with this id, or with this content, was in the training set."""
        return not self._training_keys.isdisjoint((volume_id, fingerprint))

    def __repr__(self) -> str:
        return (
            f"<Model {self.name!r}: recipe {self.pages.scorer.recipe!r}, "
            f"trained on {len(self.trained_on):,} volumes, hash {self.hash}>"
        )

    @cached_property
    def hash(self) -> str:
        """A digest of the model's content, independent of its file name."""
        return hashlib.sha256(b"".join(self._members.values())).hexdigest()[:16]

    @cached_property
    def _training_keys(self) -> frozenset[str]:
        return frozenset((*self.trained_on, *self.training_fingerprints))

    @cached_property
    def _members(self) -> Members:
        members: Members = {}

        def add_member(value: Any) -> str:
            is_graph = isinstance(value, OnnxGraph)
            name = _GRAPH_MEMBER if is_graph else f"{len(members):02}.npy"
            members[name] = value.content if is_graph else encode_array(value)
            return name

        manifest = {
            "recipe": self.pages.scorer.recipe,
            "scorer": self.pages.scorer,
            "smoother": self.pages.smoother,
            "calibration": self.calibration,
            "trained_on": self.trained_on,
            "training_fingerprints": self.training_fingerprints,
        }
        encoded_manifest = encode_manifest(manifest, add_member)
        return {MANIFEST: encoded_manifest, **members}


def load_model(model: str | Path | Model | None = None) -> Model:
    """Load a shipped model by name, or a file that `train` saved. The default is `context`."""
    return model if isinstance(model, Model) else PAGE_MODELS.load_model(model, _decode_model)


def _decode_model(path: Path, manifest: Manifest, members: Members) -> Model:
    def decode_member(target_type: type[Any], name: str) -> Any:
        content = members[name]
        return OnnxGraph(content) if target_type is OnnxGraph else decode_array(content)

    def decode_field(key: str, target_type: type[Any]) -> Any:
        return msgspec.convert(manifest[key], target_type, dec_hook=decode_member)

    scorer = decode_field("scorer", _SCORER_TYPES[manifest["recipe"]])
    model = Model(
        path.stem,
        PageModel(scorer, decode_field("smoother", Smoother)),
        decode_field("calibration", Calibration),
        tuple(manifest["trained_on"]),
        tuple(manifest.get("training_fingerprints", ())),
    )
    if unknown_words := [word for word in scorer.vocabulary if word not in WORD_COLUMN]:
        raise ModelError(
            f"{path} was trained on {len(unknown_words)} words that this version of genremap does "
            f"not count, such as {unknown_words[0]!r}"
        )
    # The hash must be that of the stored bytes, which re-encoding may not reproduce.
    vars(model)["_members"] = members
    return model
