"""Model files: a zip of a JSON manifest and the arrays that it names, with no pickle."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from genremap.core.errors import ModelError
from genremap.io.atomic_write import write_bytes_atomically

type Members = dict[str, bytes]

FORMAT = 1
MANIFEST = "manifest.json"
_MAX_ARCHIVE_BYTES = 8 << 30


def write_model(path: str | Path, members: Members) -> None:
    """Write `members` as a zip whose bytes depend on nothing else."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            # An encoder's weights are large and nearly incompressible.
            compression = zipfile.ZIP_DEFLATED if len(content) < 32 << 20 else zipfile.ZIP_STORED
            # A default ZipInfo has a fixed timestamp.
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    write_bytes_atomically(Path(path).expanduser(), stream.getvalue())


@contextmanager
def open_model(path: Path) -> Iterator[tuple[dict[str, Any], Members]]:
    """Yield the manifest and all members. A decoding error in the block raises ModelError."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_ARCHIVE_BYTES:
                raise ValueError(f"the archive exceeds {_MAX_ARCHIVE_BYTES >> 30} GB uncompressed")
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = msgspec.json.decode(members[MANIFEST])
        if manifest["format"] != FORMAT:
            raise ModelError(
                f"{path} has model format {manifest['format']}, and this genremap reads {FORMAT}: "
                "upgrade genremap"
            )
        yield manifest, members
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a genremap model, or is damaged: {error}") from error


def encode_manifest(fields: dict[str, Any], enc_hook: Any = None) -> bytes:
    """Return `fields` and the format version as JSON. `enc_hook` is msgspec's."""
    encoded = msgspec.json.encode({"format": FORMAT, **fields}, enc_hook=enc_hook)
    return msgspec.json.format(encoded, indent=1)


def encode_array(array: Any) -> bytes:
    """Return `array` in .npy format."""
    np.save(stream := io.BytesIO(), array, allow_pickle=False)
    return stream.getvalue()


def decode_array(content: bytes) -> Any:
    """Return the array in .npy `content`."""
    return np.load(io.BytesIO(content), allow_pickle=False)
