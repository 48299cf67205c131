"""Running ONNX graphs on one CPU thread, with telemetry disabled."""

import os
from typing import Any

from genremap.core.errors import ModelError


def create_onnx_session(graph: bytes) -> Any:
    """Return an `onnxruntime.InferenceSession`. This is the only place that imports the runtime."""
    # Official builds send telemetry and store a device id unless this is set before they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions have no narrower common base class.
        raise ModelError(f"cannot load the model's ONNX graph: {error}") from error
