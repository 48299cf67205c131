"""Writing a `LineNetwork` as an ONNX graph.

The graph is built directly. PyTorch's exporter takes 15 seconds, and its graph is slower and
stores the embeddings in single precision.
"""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from genremap.lines.line_types import LINE_TYPES
from genremap.lines.scanner import SLOT_COUNT
from genremap.training.lines.network import LineNetwork

_OPSET = 18
_IR_VERSION = 9
# PyTorch orders an LSTM's gates input, forget, cell, output; ONNX input, output, forget, cell.
_GATE_ORDER = (0, 3, 1, 2)


class _GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []

    def add_node(self, operator: str, *inputs: str | Tensor | list[int], **attributes: Any) -> str:
        """Append a node and return its output's name. Inputs that are not names are constants."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def add_linear(self, value: str, layer: nn.Linear) -> str:
        """Apply `layer` to a value of shape (line * window, column)."""
        return self.add_node("Gemm", value, layer.weight.T, layer.bias)

    def _add_constant(self, value: Tensor | list[int]) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else value.detach().numpy()
        name = f"constant_{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name


def export_network(network: LineNetwork) -> bytes:
    """Return a graph that maps `features` and `embedding_ids` to the softmax of the logits."""
    graph = _GraphBuilder()
    add_node = graph.add_node
    feature_count = network.encoder.in_features - network.embeddings.embedding_dim
    hidden_size = network.encoder.out_features
    shape = add_node("Concat", add_node("Shape", "features", end=2), [-1], axis=0)

    table = add_node("Cast", network.embeddings.weight.half(), to=TensorProto.FLOAT)
    slots = add_node("Transpose", add_node("Reshape", "embedding_ids", [-1, SLOT_COUNT]))
    embedded = add_node("ReduceSum", add_node("Gather", table, slots), [0], keepdims=0)
    inputs = add_node("Concat", add_node("Flatten", "features", axis=2), embedded, axis=1)
    hidden = add_node("Relu", graph.add_linear(inputs, network.encoder))

    sequence = add_node("Reshape", hidden, shape)
    padded = add_node("Pad", sequence, [1, 0, 0, 1, 0, 0])
    before = add_node("Slice", padded, [0], [-2], [0])
    after = add_node("Slice", padded, [2], [np.iinfo(np.int32).max], [0])
    window = add_node("Flatten", add_node("Concat", before, sequence, after, axis=2), axis=2)
    convolved = add_node("Relu", graph.add_linear(window, network.convolution))
    hidden = add_node("Add", hidden, convolved)

    biases = [_stack_lstm_weights(network.lstm, name) for name in ("bias_ih", "bias_hh")]
    context = add_node(
        "LSTM",
        add_node("Reshape", hidden, shape),
        _stack_lstm_weights(network.lstm, "weight_ih"),
        _stack_lstm_weights(network.lstm, "weight_hh"),
        torch.cat(biases, 1),
        hidden_size=network.lstm.hidden_size,
        direction="bidirectional",
    )
    context = add_node("Transpose", context, perm=[0, 2, 1, 3])
    combined = add_node("Concat", hidden, add_node("Reshape", context, [-1, hidden_size]), axis=1)
    hidden = add_node("Relu", graph.add_linear(combined, network.combiner))
    logits = graph.add_linear(hidden, network.classifier)
    output = add_node("Reshape", add_node("Softmax", logits), shape)

    def describe_value(name: str, element_type: int, column_count: int) -> Any:
        return helper.make_tensor_value_info(name, element_type, ["line", "window", column_count])

    input_values = [
        describe_value("features", TensorProto.FLOAT, feature_count),
        describe_value("embedding_ids", TensorProto.INT32, SLOT_COUNT),
    ]
    output_values = [describe_value(output, TensorProto.FLOAT, len(LINE_TYPES))]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "lines", input_values, output_values, graph.initializers),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return bytes(model.SerializeToString())


def _stack_lstm_weights(lstm: nn.LSTM, name: str) -> Tensor:
    """Return the parameter `name` of both directions, in ONNX's gate order."""
    directions = [getattr(lstm, f"{name}_l0{suffix}").chunk(4) for suffix in ("", "_reverse")]
    return torch.stack([torch.cat([gates[gate] for gate in _GATE_ORDER]) for gates in directions])
