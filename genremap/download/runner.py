"""Downloading a list of volumes into a directory."""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from genremap.batch.run_tables import RunTable
from genremap.catalogue.id_lists import Ids, normalize_ids
from genremap.core.errors import InputError
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.download.client import (
    DownloadError,
    DownloadSource,
    FetchResult,
    HttpClient,
    RateLimitError,
    ServerUnavailableError,
)
from genremap.download.htrc import HTRC
from genremap.download.internet_archive import INTERNET_ARCHIVE
from genremap.io.outputs import check_output_directory, remove_partial_files

MAX_CONSECUTIVE_OUTAGES = 5
_SOURCES = {"htrc": HTRC, "internet-archive": INTERNET_ARCHIVE}


class DownloadFailure(NamedTuple):
    """An id that was not fetched. The field names are the columns of failures.tsv."""

    id: str  # as written in the list
    url: str  # empty if no request was sent
    cause: str

    def __str__(self) -> str:
        return f"{self.id}: {self.cause}"


_FAILURES = RunTable("failures", DownloadFailure._fields, ".download.tsv")


@dataclass
class DownloadSummary:
    """The result of `download_volumes`. The counts are of ids."""

    downloaded_count: int = 0
    existing_count: int = 0
    failures: list[DownloadFailure] = field(default_factory=list)
    failure_table: Path | None = None
    notes: list[str] = field(default_factory=list)  # fallbacks and ignored lines


class _Downloader:
    """Fetches entries one by one, and stops sending requests once the server is unavailable."""

    def __init__(self, source: DownloadSource, client: HttpClient, directory: Path) -> None:
        self._source, self._client, self._directory = source, client, directory
        self._ids_by_file_name: dict[str, str] = {}
        self._outage_count = 0

    def fetch_entry(self, entry: str) -> FetchResult:
        volume_id = self._source.parse_id(entry)
        first_id = self._ids_by_file_name.setdefault(volume_id.lower(), volume_id)
        if first_id != volume_id:
            raise DownloadError(
                f"the id differs only in case from {first_id}, and some file systems would "
                "merge their files: download it to another directory"
            )
        previous_outage_count, self._outage_count = self._outage_count, 0
        try:
            return self._source.fetch_volume(self._client, volume_id, self._directory)
        except RateLimitError as error:
            self._client.suspend_requests(str(error))
            raise
        except ServerUnavailableError:
            self._outage_count = previous_outage_count + 1
            if self._outage_count == MAX_CONSECUTIVE_OUTAGES:
                self._client.suspend_requests(
                    f"the server failed for {self._outage_count} ids in a row"
                )
            raise


def download_volumes(
    ids: Ids,
    output: str | Path,
    *,
    source: str = "htrc",
    base_url: str | None = None,
    delay: float = 1.0,
    progress: ProgressCallback = ignore_progress,
    on_failure: Callable[[DownloadFailure], None] | None = None,
) -> DownloadSummary:
    """Fetch each volume that the directory `output` lacks, in a form that `classify` reads.

    `ids` is a list of ids, a file or a DataFrame. `source` is "htrc", for Extracted Features, or
    "internet-archive", for OCR and a catalogue record. `base_url` replaces the source's address,
    and `delay` is the minimum number of seconds between requests. An id that cannot be fetched is
    returned in `failures` and listed in failures.tsv, and the run continues.
    """
    if source not in _SOURCES:
        raise InputError(f"source={source!r} is not one of {', '.join(_SOURCES)}")
    if not 0 <= delay < math.inf:
        raise InputError(f"delay={delay} must be a number of seconds, at least 0")
    service, id_list = _SOURCES[source], normalize_ids(ids)
    # An Archive id without digits resembles a heading, if the ids below it resemble HathiTrust's.
    headings = [line for line in id_list.headings if not _parse_entry(service, line)]
    entries = [line for line in id_list.headings if line not in headings] + [*id_list.ids.values()]
    if not entries:
        raise InputError("ids lists no volumes")
    directory = check_output_directory(output)
    table_path = _FAILURES.choose_path(directory)
    # Rows of earlier runs stay until their ids are tried again.
    stored_failures = map(DownloadFailure._make, _FAILURES.read_rows(table_path))
    outstanding = {_get_key(service, failure.id): failure for failure in stored_failures}
    summary = DownloadSummary(notes=[f"{line}: ignored as a heading" for line in headings])
    url = service.default_base_url if base_url is None else base_url
    with closing(HttpClient(url, delay)) as client:
        remove_partial_files(directory)
        downloader = _Downloader(service, client, directory)
        try:
            for done_count, entry in enumerate(entries, 1):
                try:
                    result = downloader.fetch_entry(entry)
                except DownloadError as error:
                    failure = DownloadFailure(entry, error.url, str(error))
                    outstanding[_get_key(service, entry)] = failure
                    summary.failures.append(failure)
                    summary.failure_table = table_path
                    if on_failure:
                        on_failure(failure)
                else:
                    outstanding.pop(_get_key(service, entry), None)
                    summary.downloaded_count += result.has_new_files
                    summary.existing_count += not result.has_new_files
                    summary.notes += [f"{entry}: {note}" for note in result.notes]
                progress(done_count, len(entries))
        finally:
            _FAILURES.write_rows(table_path, outstanding.values())
    return summary


def _parse_entry(source: DownloadSource, entry: str) -> str | None:
    with suppress(DownloadError):
        return source.parse_id(entry)
    return None


def _get_key(source: DownloadSource, entry: str) -> str:
    """Return the same string for every form of one id."""
    return _parse_entry(source, entry) or entry
