"""Conversion between the forms of a HathiTrust identifier: printed, cleaned and URL."""

import re
from pathlib import Path
from urllib.parse import unquote

PAIRTREE_ROOT = "pairtree_root"

_BYTES_TO_ESCAPE = re.compile(rb'[^\x21-\x7e]|["*+,<=>?\\^|]')
_HEX_ESCAPE = re.compile(rb"\^([0-9a-f]{2})")
_CLEAN_TRANSLATION = str.maketrans("/:.", "=+,")
_UNCLEAN_TRANSLATION = str.maketrans("=+,", "/:.")
_URL = re.compile(
    r"hdl\.handle\.net/2027/([^?#;&\s]+)|hathitrust\.org/\S*?[?;&]id=([^#;&\s]+)", re.I
)
_RECORD_NUMBER = re.compile(r"\d{9}|\S*catalog\.hathitrust\.org/Record/\d+\S*", re.I)
_NAMESPACED_ID = re.compile(r"([a-z][a-z0-9]{1,7})\.(\S+)")
# The most common ids, which are the same in every form.
_PLAIN_ID = re.compile(r"[A-Za-z0-9_$-]+(?:\.[A-Za-z0-9_$-]+)?")
# An Internet Archive id, such as in.ernet.dli.2015.1, can have the form of a HathiTrust id. Its
# dots are kept, except in the namespaces where HathiTrust's own ids are known to have dots.
_ARCHIVE_ID = re.compile(r"(?!(?:mdl|miua|miun)\.)[A-Za-z0-9._-]+")


def clean_id(text: str) -> str:
    """Return the form of an id that is used in file names, from any form in `text`.

    A name that is not a HathiTrust id is unchanged, except for characters invalid in file names.
    The function is idempotent, and the result is always a single path component.
    """
    if _PLAIN_ID.fullmatch(text):
        return text
    name = unclean_id(text)
    if match := _NAMESPACED_ID.fullmatch(name):
        if _ARCHIVE_ID.fullmatch(name):
            return name
        local = _BYTES_TO_ESCAPE.sub(lambda byte: b"^%02x" % byte[0][0], _encode_utf8(match[2]))
        return f"{match[1]}.{local.decode().translate(_CLEAN_TRANSLATION)}"
    safe_name = re.sub(r'[\x00-\x1f"*/:<>?\\|\ud800-\udfff]|^\.', "_", name).strip() or "_"
    # The substitution can produce a name that has the form of a HathiTrust id.
    return safe_name if safe_name == text else clean_id(safe_name)


def unclean_id(text: str) -> str:
    """Return the printed form of an id, such as `loc.ark:/13960/t6737fd9d`, from any form."""
    if _PLAIN_ID.fullmatch(name := text.strip()):
        return name
    if url := _URL.search(name):
        name = unquote(url[1] or url[2]).rstrip("/").strip()
    match = _NAMESPACED_ID.fullmatch(name)
    if not match:
        return name
    # Unescape after translating, so that an escaped `+` is not converted to `:`.
    local = _HEX_ESCAPE.sub(
        lambda code: bytes.fromhex(code[1].decode()),
        _encode_utf8(match[2].translate(_UNCLEAN_TRANSLATION)),
    )
    return f"{match[1]}.{local.decode(errors='replace')}"


def is_hathi_id(text: str) -> bool:
    """Return whether `text` has the structure `namespace.local`, in any form."""
    return _NAMESPACED_ID.fullmatch(unclean_id(text)) is not None


def is_record_number(text: str) -> bool:
    """Return whether `text` identifies a catalogue record, which may cover many volumes."""
    return _RECORD_NUMBER.fullmatch(text.strip()) is not None


def get_dollar_variant(volume_id: str) -> str:
    """Return `volume_id` with the prefix `uc1.b` replaced by its newer form, `uc1.$b`."""
    return re.sub(r"^uc1\.b", "uc1.$b", volume_id)


def get_pairtree_name(volume_id: str) -> str:
    """Return the cleaned `volume_id` with commas for the dots after any namespace.

    HathiTrust names files in this way, as stored maps and labels of Archive ids may be named.
    """
    match = _NAMESPACED_ID.fullmatch(volume_id)
    return f"{match[1]}.{match[2].replace('.', ',')}" if match else volume_id


def get_pairtree_directory(volume_id: str) -> Path:
    """Return the directory of a volume's files, relative to the root of a pairtree."""
    namespace, _, local = get_pairtree_name(clean_id(volume_id)).partition(".")
    pairs = [local[start : start + 2] for start in range(0, len(local), 2)]
    return Path(namespace, PAIRTREE_ROOT, *pairs, local)


def get_stubbytree_directory(volume_id: str) -> Path:
    """Return the directory of a volume's files, relative to the root of a stubbytree."""
    name = clean_id(volume_id)
    namespace, _, local = name.partition(".") if is_hathi_id(name) else ("other", "", name)
    return Path(namespace, local[::3].replace(".", ",").replace(" ", "_"))


def _encode_utf8(text: str) -> bytes:
    return text.encode(errors="replace")
