"""HTRC Extracted Features, served as a stubbytree of .json.bz2 files."""

from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import msgspec

from genremap.catalogue.id_matching import extract_id
from genremap.core.errors import InputError
from genremap.core.ids import (
    clean_id,
    get_dollar_variant,
    get_pairtree_name,
    get_stubbytree_directory,
    is_hathi_id,
    is_record_number,
    unclean_id,
)
from genremap.download.client import (
    DownloadError,
    DownloadSource,
    FetchResult,
    HttpClient,
    NotFoundError,
    is_downloaded,
)
from genremap.io.compression import read_decompressed
from genremap.io.limits import MAX_ID_BYTES

_SUFFIX = ".json.bz2"


class _Features(msgspec.Struct):
    pages: Annotated[list[msgspec.Raw], msgspec.Meta(min_length=1)]


class _FeatureFile(msgspec.Struct):
    features: _Features
    htid: str = ""  # from release 2.0
    id: str = ""  # a URL where there is an `htid`


def _parse_id(text: str) -> str:
    if is_record_number(text):
        raise DownloadError("this is a catalogue record number: give the ids of its volumes")
    if not is_hathi_id(volume_id := extract_id(text)):
        raise DownloadError(
            "this is not a HathiTrust id such as mdp.39015028036104. "
            "For Internet Archive ids, use --source internet-archive"
        )
    if len(volume_id) > MAX_ID_BYTES:
        raise DownloadError(f"the id exceeds the limit of {MAX_ID_BYTES} bytes")
    return volume_id


def _fetch_volume(client: HttpClient, volume_id: str, directory: Path) -> FetchResult:
    candidate_ids = list(dict.fromkeys([volume_id, get_dollar_variant(volume_id)]))
    if any(is_downloaded(directory / f"{candidate}{_SUFFIX}") for candidate in candidate_ids):
        return FetchResult(has_new_files=False)
    errors = []
    for candidate in candidate_ids:
        local_path = directory / f"{candidate}{_SUFFIX}"
        remote_name = f"{get_pairtree_name(candidate)}{_SUFFIX}"
        remote_path = (get_stubbytree_directory(candidate) / remote_name).as_posix()
        # Release 2.0 writes a dot in an id as a comma. That is unconfirmed for release 2.5.
        for path in dict.fromkeys([remote_path, remote_path.replace(",", ".")]):
            try:
                url = client.get_url(quote(path))
                client.fetch_file(url, local_path, partial(_verify_file, candidate))
            except NotFoundError as error:
                errors.append(error)
                continue
            notes = [f"fetched as {unclean_id(candidate)}"] if candidate != volume_id else []
            return FetchResult(has_new_files=True, notes=notes)
    raise errors[0]


def _verify_file(volume_id: str, path: Path) -> None:
    """The service publishes no checksums, so check bzip2's CRC, the JSON and its id."""
    try:
        document = msgspec.json.decode(read_decompressed(path), type=_FeatureFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the content is not Extracted Features JSON ({error})") from error
    stated_id = document.htid or document.id
    if get_dollar_variant(clean_id(stated_id)) != get_dollar_variant(volume_id):
        raise InputError(f"the content has the id {stated_id!r:.200}, not {unclean_id(volume_id)}")


HTRC = DownloadSource(
    "https://data.analytics.hathitrust.org/features-2025.04/", _parse_id, _fetch_volume
)
