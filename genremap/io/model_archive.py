"""Model files: a zip of a JSON manifest, arrays and ONNX graphs, with no pickle.

The command line imports this module, so it imports numerical libraries only on use.
"""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from genremap.core.arguments import PathArgument, normalize_path
from genremap.core.errors import ModelError
from genremap.io.outputs import OutputFormat, check_output_file, write_bytes_atomically

type Manifest = dict[str, Any]
type Members = dict[str, bytes]
type ModelDecoder[Model] = Callable[[Path, Manifest, Members], Model]

FORMAT = 1
MANIFEST = "manifest.json"
_MAX_ARCHIVE_BYTES = 8 << 30
_SHIPPED_DIRECTORY = Path(__file__).parent.parent / "models"


@dataclass(frozen=True, eq=False)
class ModelType:
    """Resolves, loads and saves the files of one type of model."""

    description: str  # for messages, with its article: "a page model"
    manifest_key: str  # a key that only the manifests of this type have
    training_command: str
    shipped_files: Mapping[str, str] = field(default_factory=dict)  # file names by model name
    default_name: str | None = None

    def resolve_path(self, model: object) -> Path:
        """Return the absolute path of `model`: a path, a shipped model's name, or None.

        A model file takes precedence over a shipped model of the same name.
        """
        if model is None and self.default_name:
            return _SHIPPED_DIRECTORY / self.shipped_files[self.default_name]
        if not isinstance(model, str | os.PathLike):
            raise ModelError(f"model={model!r:.60} is not {self.description}, a name or a path")
        path, name = normalize_path(model).absolute(), str(model).lower()
        if name in self.shipped_files and not zipfile.is_zipfile(path):
            return _SHIPPED_DIRECTORY / self.shipped_files[name]
        if not path.is_file():
            names = f", nor one of {', '.join(self.shipped_files)}" if self.shipped_files else ""
            raise ModelError(f"{model} is not a model file{names}")
        return path

    def load_model[Model](self, model: object, decode: ModelDecoder[Model]) -> Model:
        """Return `decode` of the file that `model` resolves to, cached until the file changes."""
        status = (path := self.resolve_path(model)).stat()
        loaded: Model = _read_model(self, decode, path, (status.st_mtime_ns, status.st_size))
        return loaded

    def check_output(self, path: PathArgument, *inputs: object) -> Path:
        """Apply `check_output_file`: only another model of this type may be replaced."""
        return check_output_file(path, self._output_format, *inputs)

    def save_members(self, path: PathArgument, members: Members) -> Path:
        """Write `members` as a zip whose bytes depend on nothing else, and return its path."""
        path = self.check_output(path)
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            for name, content in members.items():
                # An encoder's weights are large and nearly incompressible.
                method = zipfile.ZIP_DEFLATED if len(content) < 32 << 20 else zipfile.ZIP_STORED
                # A default ZipInfo has a fixed timestamp.
                archive.writestr(zipfile.ZipInfo(name), content, method)
        write_bytes_atomically(path, stream.getvalue(), self._output_format)
        return path

    @contextmanager
    def open_file(self, model: Any) -> Iterator[Path]:
        """Yield a path from which workers can load `model`. A loaded model is saved there."""
        if not hasattr(model, "save"):
            yield self.resolve_path(model)
            return
        with TemporaryDirectory() as directory:
            # A page model takes its name from its file.
            model.save(path := Path(directory, f"{getattr(model, 'name', 'loaded')}.model"))
            yield path

    @property
    def _output_format(self) -> OutputFormat:
        return OutputFormat(self.description, (".model",), self._is_model_file)

    def _is_model_file(self, path: Path) -> bool:
        with zipfile.ZipFile(path) as archive, archive.open(MANIFEST) as manifest:
            return {"format", self.manifest_key} <= set(json.loads(manifest.read(64 << 20)))


@lru_cache(maxsize=6)
def _read_model(
    model_type: ModelType, decode: ModelDecoder[Any], path: Path, file_version: tuple[int, int]
) -> Any:
    """Read and decode `path`. `file_version` only invalidates the cache."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_ARCHIVE_BYTES:
                raise ValueError(f"the archive exceeds {_MAX_ARCHIVE_BYTES >> 30} GB uncompressed")
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members[MANIFEST])
        if manifest["format"] != FORMAT:
            raise ModelError(
                f"{path} has model format {manifest['format']}, and this genremap reads {FORMAT}: "
                "upgrade genremap"
            )
        if model_type.manifest_key not in manifest:
            raise ModelError(
                f"{path} is not {model_type.description}: "
                f"train one with genremap {model_type.training_command}"
            )
        return decode(path, manifest, members)
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a genremap model, or is damaged: {error}") from error


def encode_manifest(fields: Manifest, enc_hook: Any = None) -> bytes:
    """Return `fields` and the format version as JSON. `enc_hook` is msgspec's."""
    import msgspec

    encoded = msgspec.json.encode({"format": FORMAT, **fields}, enc_hook=enc_hook)
    return msgspec.json.format(encoded, indent=1)


def encode_array(array: Any) -> bytes:
    """Return `array` in .npy format."""
    import numpy as np

    np.save(stream := io.BytesIO(), array, allow_pickle=False)
    return stream.getvalue()


def decode_array(content: bytes) -> Any:
    """Return the array in .npy `content`."""
    import numpy as np

    return np.load(io.BytesIO(content), allow_pickle=False)


def create_onnx_session(graph: bytes) -> Any:
    """Return a single-threaded `onnxruntime.InferenceSession`. Only this imports the runtime."""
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
