"""Safe display of file names and other untrusted text in a terminal."""

import re

# C0 and C1 controls, bidirectional overrides, and the surrogates of undecodable file names.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(value: object, *, keep_newlines: bool = False) -> str:
    """Return `str(value)` with each control character replaced by its Python escape sequence."""
    lines = str(value).split("\n") if keep_newlines else [str(value)]
    return "\n".join(
        _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], line) for line in lines
    )
