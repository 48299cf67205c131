"""Load a pretrained encoder and its tokenizer, and choose its device and precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from genremap.core.errors import ModelError

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# On a CPU and sequences this short, eager attention trains twice as fast as fused attention.
ATTENTION = "eager" if DEVICE.type == "cpu" else None
_MAX_TOKENS = 64


def create_autocast_context() -> torch.autocast:
    """Enable bfloat16 where it is native. Emulated bfloat16 is slower than float32."""
    if DEVICE.type == "cuda":
        supports_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        supports_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=supports_bfloat16)


@contextmanager
def limit_threads(thread_count: int) -> Iterator[None]:
    """Set PyTorch's thread count to `thread_count` for the duration of the context."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def get_hidden_size(name: str | Path) -> int:
    """Return the hidden size of the encoder `name`."""
    return int(_load_pretrained(transformers.AutoConfig, name).hidden_size)


def load_encoder(name: str | Path, auto_class: Any = transformers.AutoModel) -> Any:
    """Load the encoder `name` in float32, as an instance of `auto_class`."""
    return _load_pretrained(auto_class, name, dtype="float32", attn_implementation=ATTENTION)


def load_tokenizer(name: str | Path) -> Any:
    """Load the transformers tokenizer of the encoder `name`."""
    return _load_pretrained(transformers.AutoTokenizer, name)


def extract_backend_tokenizer(tokenizer: Any) -> Tokenizer:
    """Return a JSON-serializable copy of `tokenizer` that truncates and does not pad."""
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.no_padding()
    backend.enable_truncation(_MAX_TOKENS)
    return backend


def _load_pretrained(auto_class: Any, name: str | Path, **options: Any) -> Any:
    logging: Any = transformers.logging
    # Suppress the warning that lists the unused pretraining heads, which is expected.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    source = directory if (directory := Path(name).expanduser()).is_dir() else name
    try:
        return auto_class.from_pretrained(str(source), trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot load the encoder {name}: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
