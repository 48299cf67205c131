"""Hathifiles: one tab-separated row for each volume in HathiTrust, without header or quoting."""

import re
from collections.abc import Iterable, Iterator

from genremap.catalogue.id_matching import get_match_key
from genremap.core.ids import unclean_id
from genremap.io.csv_reader import Row
from genremap.io.text_decoding import decode_text

HATHIFILE_COLUMNS = (
    *("htid", "access", "rights", "ht_bib_key", "description", "source", "source_bib_num"),
    *("oclc_num", "isbn", "issn", "lccn", "title", "imprint", "rights_reason_code"),
    *("rights_timestamp", "us_gov_doc_flag", "rights_date_used", "pub_place", "lang", "bib_fmt"),
    *("collection_code", "content_provider_code", "responsible_entity_code"),
    *("digitization_agent_code", "access_profile_code", "author"),
)
_ROW_START = re.compile(r"\s*[^\t\n]+\t(allow|deny)\t")


def is_hathifile(head: bytes) -> bool:
    """Return whether a file that starts with `head` is a Hathifile."""
    return _ROW_START.match(decode_text(head)) is not None


def iter_hathifile_rows(lines: Iterable[str], volume_ids: Iterable[str]) -> Iterator[Row]:
    """Yield the rows for `volume_ids`. The other rows, some twenty million, are not split."""
    printed_ids = {unclean_id(get_match_key(volume_id)) for volume_id in volume_ids}
    for line in lines:
        if line[: line.find("\t")].lower() in printed_ids:
            yield dict(zip(HATHIFILE_COLUMNS, map(str.strip, line.split("\t")), strict=False))
