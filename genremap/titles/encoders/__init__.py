"""Fine-tune Hugging Face encoders on titles. Requires the `titles` extra."""

import os

import huggingface_hub.constants

# By default the Hub client reports details of the environment, and Xet reports transfer metrics.
# The client reads HF_HUB_DISABLE_TELEMETRY once, on an import that may precede this one.
huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
# By default transformers asks a Hub service to convert an encoder that has no safetensors file.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
