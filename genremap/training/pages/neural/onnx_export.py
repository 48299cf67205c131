"""Converting an ensemble to an ONNX graph, and back."""

import logging
import warnings
from functools import cache
from typing import Any

import numpy as np
import onnx
import torch

from genremap.core.array_types import FloatArray
from genremap.core.errors import ModelError
from genremap.pages.neural_scorer import ContextScorer, OnnxGraph, WordLayer
from genremap.training.pages.neural.network import (
    HIDDEN_SIZE,
    LAYOUT_FEATURE_COUNT,
    WORD_FEATURE_COUNT,
    Ensemble,
    MixtureNetwork,
    Network,
    Standardizer,
)


def export_ensemble(
    ensemble: Ensemble, template: OnnxGraph | None = None
) -> tuple[OnnxGraph, WordLayer]:
    """Return the graph and the word layer that ContextScorer runs.

    `template` is an earlier export of the same architecture, which saves seconds of tracing.
    """
    networks = ensemble.networks
    has_gate = isinstance(networks[0], MixtureNetwork)
    content = template.content if template else _trace_ensemble(has_gate, len(networks))
    model = onnx.load_from_string(content)
    weights = {name: tensor.numpy() for name, tensor in ensemble.state_dict().items()}
    for initializer in model.graph.initializer:
        if initializer.name in weights:
            initializer.raw_data = onnx.numpy_helper.from_array(weights[initializer.name]).raw_data
    word_weights, word_biases = (
        np.concatenate([array for name, array in weights.items() if name.endswith(suffix)])
        for suffix in (".words.weight", ".words.bias")
    )
    means, scales = _get_word_moments(ensemble.standardiser)
    folded = np.ascontiguousarray((word_weights * scales).T)
    return OnnxGraph(model.SerializeToString()), WordLayer(folded, word_biases - means @ folded)


def import_ensemble(scorer: ContextScorer) -> Ensemble:
    """Rebuild an ensemble from `scorer`, which lacks the layers that only training uses."""
    standardizer = Standardizer(scorer.means, scorer.standard_deviations)
    initializers = onnx.load_from_string(scorer.networks.content).graph.initializer
    weights = {
        initializer.name: torch.tensor(onnx.numpy_helper.to_array(initializer))
        for initializer in initializers
    }
    if layer := scorer.word_layer:
        means, scales = _get_word_moments(standardizer)
        unfolded = {
            "weight": layer.weights.T / scales,
            "bias": layer.biases + means @ layer.weights,
        }
        for name, array in unfolded.items():
            for index, tensor in enumerate(torch.split(torch.tensor(array), HIDDEN_SIZE)):
                weights[f"networks.{index}.words.{name}"] = tensor
    network_type = MixtureNetwork if "networks.0.gate.weight" in weights else Network
    networks = [network_type() for name in weights if name.endswith(".words.weight")]
    ensemble = Ensemble(standardizer, networks)
    missing_keys = ensemble.load_state_dict(weights, strict=False).missing_keys
    if not networks or any(name.split(".")[2] not in ("fine", "starts") for name in missing_keys):
        raise ModelError(f"the model's networks lack the weights {', '.join(missing_keys[:3])}")
    return ensemble


def _get_word_moments(standardizer: Standardizer) -> tuple[FloatArray, FloatArray]:
    columns = slice(WORD_FEATURE_COUNT)
    return standardizer.means[columns].numpy(), standardizer.scales[columns].numpy()


@cache
def _trace_ensemble(has_gate: bool, network_count: int) -> bytes:
    """Return the graph of an untrained ensemble. Tracing takes seconds, so it is cached."""
    network_type = MixtureNetwork if has_gate else Network
    ones = np.ones(WORD_FEATURE_COUNT + LAYOUT_FEATURE_COUNT)
    ensemble = Ensemble(Standardizer(ones, ones), [network_type() for _ in range(network_count)])
    inputs = tuple(
        torch.ones(1, 40, width) for width in (network_count * HIDDEN_SIZE, LAYOUT_FEATURE_COUNT, 1)
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Without optimization the weights keep their names. ONNX Runtime optimizes on loading.
        program = torch.onnx.export(
            ensemble.eval(),
            inputs,
            input_names=["words", "layout", "fullness"],
            output_names=["in_context", "alone"],
            dynamic_shapes=[{1: "pages"}] * len(inputs),
            opset_version=18,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's metadata has stack traces, which would disclose local paths.
    graph = model.graph
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    messages: list[Any] = [model, graph, *graph.node, *values]
    for message in messages:
        message.ClearField("metadata_props")
    return bytes(model.SerializeToString())
