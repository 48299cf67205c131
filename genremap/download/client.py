"""Sequential HTTP downloads with retries, size limits and verification."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import requests
import urllib3

from genremap.core.errors import GenremapError, InputError
from genremap.io.limits import MAX_MARKUP_BYTES, MAX_VOLUME_BYTES
from genremap.io.outputs import convert_write_errors, open_partial_directory

BACKOFF_SECONDS = 1.0  # the wait before the first retry, which doubles for each further one
MAX_RETRY_AFTER_SECONDS = 600
_MAX_REDIRECTS = 5
_RETRIED_STATUS_CODES = (429, 500, 502, 503, 504)
_TIMEOUT_SECONDS = (20, 120)  # to connect, and between reads
_CHUNK_BYTES = 1 << 16


class DownloadError(GenremapError):
    """One volume cannot be fetched. The run continues."""

    max_retries = 0

    def __init__(self, cause: str, url: str = "") -> None:
        super().__init__(cause)
        self.url = url


class NotFoundError(DownloadError):
    """The server does not have the file."""


class ServerUnavailableError(DownloadError):
    """The server is unreachable or overloaded."""

    max_retries = 4


class TransferError(DownloadError):
    """The response was interrupted, or failed verification."""

    max_retries = 2


class RateLimitError(DownloadError):
    """Retry-After exceeds MAX_RETRY_AFTER_SECONDS, so the run must send no further request."""


class _AnonymousSession(requests.Session):
    """Applies the environment's proxy and certificate settings, but sends no .netrc password."""

    def __init__(self) -> None:
        super().__init__()
        self.auth, self.max_redirects = (lambda request: request), _MAX_REDIRECTS
        self.headers["User-Agent"] = f"genremap/{version('genremap')}"

    def rebuild_auth(self, prepared_request: object, response: object) -> None:
        """Skip the lookup in .netrc after a redirect."""


class HttpClient:
    """Sends one request at a time, and starts requests and retries `delay_seconds` apart."""

    def __init__(self, base_url: str, delay_seconds: float) -> None:
        if not _is_base_url(base_url):
            raise InputError(f"base_url={base_url!r} must be an http or https URL without a query")
        self._base_url = base_url.rstrip("/")
        self._delay_seconds = delay_seconds
        self._next_request_time = 0.0
        self._suspension_cause: str | None = None
        self._session = _AnonymousSession()

    def close(self) -> None:
        """Close the pooled connections."""
        self._session.close()

    def suspend_requests(self, cause: str) -> None:
        """Make every later fetch raise DownloadError with `cause`, without a request."""
        self._suspension_cause = cause

    def get_url(self, path: str) -> str:
        """Return the URL of a percent-encoded path below the base URL."""
        return f"{self._base_url}/{path}"

    def fetch_bytes(self, url: str) -> bytes:
        """Return a small response body."""
        return self._fetch_url(url, MAX_MARKUP_BYTES, b"".join)

    def fetch_file(self, url: str, path: Path, verify_file: Callable[[Path], object]) -> None:
        """Save the body as `path`, unless `verify_file` raises InputError."""
        self._fetch_url(url, MAX_VOLUME_BYTES, lambda body: save_download(path, body, verify_file))

    def _fetch_url[Result](
        self, url: str, max_bytes: int, consume: Callable[[Iterator[bytes]], Result]
    ) -> Result:
        retry_count = 0
        while True:
            try:
                with self._send_request(url) as response:
                    self._check_status(response, url)
                    return consume(_iter_body(response, url, max_bytes))
            except InputError as cause:
                error: DownloadError = TransferError(f"the file failed verification: {cause}", url)
            except DownloadError as cause:
                error = cause
            if retry_count >= error.max_retries:
                raise error
            self._postpone_requests(BACKOFF_SECONDS * 2**retry_count)
            retry_count += 1

    def _postpone_requests(self, seconds: float) -> None:
        self._next_request_time = max(self._next_request_time, time.monotonic() + seconds)

    def _send_request(self, url: str) -> requests.Response:
        if self._suspension_cause:
            raise DownloadError(f"not requested, because {self._suspension_cause}: run again later")
        time.sleep(max(self._next_request_time - time.monotonic(), 0))
        self._postpone_requests(self._delay_seconds)
        try:
            return self._session.get(url, timeout=_TIMEOUT_SECONDS, stream=True)
        except (requests.ConnectionError, requests.Timeout) as error:
            cause = getattr(error.args[0], "reason", error)
            raise ServerUnavailableError(f"the request failed: {cause}", url) from error
        except requests.TooManyRedirects as error:
            raise DownloadError("the server sent too many redirects", url) from error
        except (OSError, ValueError) as error:
            # The error's text is omitted, because it may contain the proxy's password.
            cause = f"{type(error).__name__} in a redirect, the proxy setting or the CA bundle"
            raise DownloadError(cause, url) from error

    def _check_status(self, response: requests.Response, url: str) -> None:
        if (status := response.status_code) in (404, 410):
            raise NotFoundError(f"the server has no such file (HTTP {status})", url)
        if status in (401, 403, 451):
            raise DownloadError(f"access is restricted (HTTP {status})", url)
        if status in _RETRIED_STATUS_CODES:
            retry_after = response.headers.get("Retry-After", "0")
            with suppress(urllib3.exceptions.InvalidHeader):
                if (
                    seconds := urllib3.Retry().parse_retry_after(retry_after)
                ) > MAX_RETRY_AFTER_SECONDS:
                    raise RateLimitError(
                        f"the server sent Retry-After: {retry_after}, "
                        f"which exceeds the limit of {MAX_RETRY_AFTER_SECONDS} seconds"
                    )
                self._postpone_requests(seconds)
            raise ServerUnavailableError(f"the server answered HTTP {status} to every retry", url)
        if status != 200:
            raise DownloadError(f"the server answered HTTP {status}", url)


@dataclass(frozen=True)
class FetchResult:
    """The outcome for one id."""

    has_new_files: bool
    notes: list[str] = field(default_factory=list)  # any fallback that the user should know of


@dataclass(frozen=True)
class DownloadSource:
    """A service. Both functions raise DownloadError."""

    default_base_url: str
    parse_id: Callable[[str], str]  # from any accepted form to the form that names files
    fetch_volume: Callable[[HttpClient, str, Path], FetchResult]


def is_downloaded(path: Path) -> bool:
    """Return whether `path` exists and is not empty. Such a file is never replaced."""
    return path.exists() and path.stat().st_size > 0


def save_download(
    path: Path, chunks: Iterable[bytes], verify_file: Callable[[Path], object] | None = None
) -> None:
    """Write `chunks`, verify them, and rename them to `path` unless that has appeared meanwhile."""
    with convert_write_errors(path), open_partial_directory(path.parent) as directory:
        with (partial_path := directory / "content").open("wb") as file:
            file.writelines(chunks)
        if verify_file:
            verify_file(partial_path)
        if not is_downloaded(path):
            partial_path.replace(path)


def _is_base_url(text: str) -> bool:
    try:
        url = urllib3.util.parse_url(text)
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.host) and not (url.query or url.fragment)


def _iter_body(response: requests.Response, url: str, max_bytes: int) -> Iterator[bytes]:
    byte_count = 0
    try:
        for chunk in response.iter_content(_CHUNK_BYTES):
            if (byte_count := byte_count + len(chunk)) > max_bytes:
                raise DownloadError(f"the response exceeds the limit of {max_bytes:,} bytes", url)
            yield chunk
    except requests.RequestException as error:
        raise TransferError("the transfer was interrupted", url) from error
