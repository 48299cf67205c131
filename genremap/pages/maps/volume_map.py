"""The public map object: map data with methods to display, tabulate and save it."""

from contextlib import closing
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from genremap.core.errors import OutputError
from genremap.core.genres import BROAD_OF, GENRES
from genremap.io.outputs import OutputFormat, check_output_file, open_output
from genremap.io.source_log import SourceLog
from genremap.pages.maps.encoding import encode_map
from genremap.pages.maps.map_data import MapData
from genremap.pages.maps.rendering import render_html_legend, render_html_strip

if TYPE_CHECKING:
    import pandas as pd

_MAX_REPR_SECTIONS = 10


class VolumeMap(MapData):
    """The genre of each page of a volume, and the confidence in those genres."""

    def to_frame(self) -> "pd.DataFrame":
        """Return one row per page, with a probability column for each genre code."""
        import pandas as pd

        frame = pd.DataFrame(
            {"genre": self.genres, "broad_genre": [BROAD_OF[genre] for genre in self.genres]},
            index=pd.RangeIndex(len(self), name="page"),
        )
        frame["sequence"] = self.sequence
        if self.pagination.printed:
            frame["printed"] = self.pagination.printed
        if self.pagination.line_ranges:
            frame[["first_line", "last_line"]] = np.array(self.pagination.line_ranges)
        if self.words is not None:
            frame["words"] = self.words
        if self.probabilities is not None:
            frame[list(GENRES)] = self.probabilities
        return frame

    def save(self, path: str | Path) -> Path:
        """Write the map to a `.json` file, or to `ID.json` in a directory. Return the file's path.

        An existing file is replaced only if it is genremap's unedited map of the same id and pages.
        """
        path = Path(path).expanduser()
        if path.is_dir() or not path.suffix:
            path /= f"{self.id}.json"
        output_format = OutputFormat("a map of this volume", (".json",), self._is_stored_at, True)
        path, content = check_output_file(path, output_format), encode_map(self)
        with (
            closing(SourceLog(path.parent)) as log,
            open_output(path, output_format) as partial_path,
        ):
            partial_path.write_bytes(content)
            old_content = path.read_bytes() if path.exists() else b""
            if old_content not in (content, b"") and log.is_edited(self.id, old_content):
                raise OutputError(
                    f"cannot write {path}: the file has been edited since genremap wrote it. "
                    "Choose another path, or move the file"
                )
            log.add_source(self.id, content, None)
        return path

    def __str__(self) -> str:
        return self._format_summary(len(self))

    def __repr__(self) -> str:
        return self._format_summary(_MAX_REPR_SECTIONS)

    def _repr_html_(self) -> str:
        """Return the HTML that Jupyter displays."""
        strip = (
            ""
            if self.out_of_scope
            else render_html_strip(self.genres) + render_html_legend(self.genres)
        )
        return (
            f"<div><p><b>{escape(self.record.title or self.id)}</b>, {len(self):,} pages; "
            f"{escape(self._format_confidence())}</p>{strip}</div>"
        )

    def _is_stored_at(self, path: Path) -> bool:
        document = msgspec.json.decode(path.read_bytes())
        stored_identity = document["hathi_metadata"]["htid"], document["genremap"]["fingerprint"]
        return stored_identity == (self.id, self.fingerprint)

    def _format_summary(self, max_sections: int) -> str:
        if self.out_of_scope:
            return f"{self.id}: {self._format_confidence()}"
        sections = list(map(str, self.sections))
        if len(sections) > max_sections:
            sections[max_sections - 1 :] = [f"and {len(sections) - max_sections + 1} more sections"]
        return f"{self.id}: {', '.join(sections)} ({self._format_confidence()})"

    def _format_confidence(self) -> str:
        if self.out_of_scope:
            return f"out of scope ({self.out_of_scope})"
        return "confidence: " + ", ".join(
            f"{name} {value.probability:.2f}" for name, value in self.confidence.items()
        )
