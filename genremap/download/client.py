"""Sequential HTTP downloads with retries, size limits and verification."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import (
    HTTPError,
    InvalidHeader,
    LocationParseError,
    MaxRetryError,
    ProtocolError,
)

from genremap.core.errors import GenremapError, InputError
from genremap.io.limits import MAX_MARKUP_BYTES, MAX_VOLUME_BYTES
from genremap.io.outputs import open_output

BACKOFF_FACTOR_SECONDS = 1.0  # retries wait 0, 2, 4 and 8 times this
MAX_RETRY_AFTER_SECONDS = 600
_RETRIED_STATUS_CODES = (429, 500, 502, 503, 504)
_TIMEOUT = urllib3.Timeout(connect=20, read=120)


class DownloadError(GenremapError):
    """One volume cannot be fetched. The run continues."""

    def __init__(self, cause: str, url: str = "") -> None:
        super().__init__(cause)
        self.url = url


class NotFoundError(DownloadError):
    """The server does not have the file."""


class ServerUnavailableError(DownloadError):
    """The server is unreachable or overloaded, after all retries."""


class RateLimitError(DownloadError):
    """Retry-After exceeds MAX_RETRY_AFTER_SECONDS, so the run must send no further request."""


class _Retry(urllib3.Retry):
    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        """Ignore a malformed header, and raise RateLimitError instead of a very long sleep."""
        seconds = None
        with suppress(InvalidHeader):
            seconds = super().get_retry_after(response)
        if seconds and seconds > MAX_RETRY_AFTER_SECONDS:
            raise RateLimitError(
                f"the server sent Retry-After: {response.headers['Retry-After']}, "
                f"which exceeds the limit of {MAX_RETRY_AFTER_SECONDS} seconds"
            )
        return seconds


class HttpClient:
    """Sends one request at a time, and starts them at least `delay_seconds` apart."""

    def __init__(self, base_url: str, delay_seconds: float) -> None:
        self._base_url = base_url.rstrip("/")
        self._delay_seconds = delay_seconds
        self._next_request_time = 0.0
        self._suspension_cause: str | None = None
        self._pool = _create_pool(base_url)
        self._retry = _Retry(
            total=None,
            connect=3,
            read=2,
            status=4,
            redirect=5,
            other=0,
            status_forcelist=_RETRIED_STATUS_CODES,
            backoff_factor=BACKOFF_FACTOR_SECONDS,
            raise_on_status=False,
        )

    def close(self) -> None:
        """Close the pooled connections."""
        self._pool.clear()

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
        """Write the body to `path`, atomically, unless `verify_file` raises InputError."""

        def write_chunks(chunks: Iterator[bytes]) -> None:
            with open_output(path, None) as partial_path:
                with partial_path.open("wb") as file:
                    file.writelines(chunks)
                verify_file(partial_path)

        self._fetch_url(url, MAX_VOLUME_BYTES, write_chunks)

    def _fetch_url[Result](
        self, url: str, max_bytes: int, consume: Callable[[Iterator[bytes]], Result]
    ) -> Result:
        # urllib3 retries only until the headers arrive, so a bad body is retried here.
        retry = self._retry
        while True:
            with closing(self._send_request(url)) as response:
                try:
                    return consume(_iter_body(response, url, max_bytes))
                except HTTPError:
                    cause = "the transfer was interrupted"
                except InputError as error:
                    cause = f"the file failed verification: {error}"
            try:
                retry = retry.increment("GET", url, error=ProtocolError(cause))
            except MaxRetryError as error:
                raise DownloadError(cause, url) from error
            retry.sleep()

    def _send_request(self, url: str) -> urllib3.BaseHTTPResponse:
        if self._suspension_cause:
            raise DownloadError(f"not requested, because {self._suspension_cause}: run again later")
        time.sleep(max(self._next_request_time - time.monotonic(), 0))
        self._next_request_time = time.monotonic() + self._delay_seconds
        try:
            response = self._pool.request(
                "GET", url, retries=self._retry, timeout=_TIMEOUT, preload_content=False
            )
        except HTTPError as error:
            cause = f"the request failed: {getattr(error, 'reason', error)}"
            raise ServerUnavailableError(cause, url) from error
        if response.status == 200:
            return response
        response.close()
        if response.status in (404, 410):
            raise NotFoundError(f"the server has no such file (HTTP {response.status})", url)
        if response.status in (401, 403, 451):
            raise DownloadError(f"access is restricted (HTTP {response.status})", url)
        if response.status not in _RETRIED_STATUS_CODES:
            raise DownloadError(f"the server answered HTTP {response.status}", url)
        # The last Retry-After also applies to the next volume's request.
        retry_time = time.monotonic() + (self._retry.get_retry_after(response) or 0)
        self._next_request_time = max(self._next_request_time, retry_time)
        raise ServerUnavailableError(
            f"the server answered HTTP {response.status} to every retry", url
        )


def _create_pool(base_url: str) -> urllib3.PoolManager:
    """Validate `base_url`, and apply the system's proxy settings for it."""
    try:
        url = urllib3.util.parse_url(base_url)
    except LocationParseError:
        url = urllib3.util.Url()
    if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment:
        raise InputError(f"base_url={base_url!r} must be an http or https URL without a query")
    headers = {"User-Agent": f"genremap/{version('genremap')} urllib3/{version('urllib3')}"}
    proxy_url = getproxies().get(url.scheme)
    if not proxy_url or proxy_bypass(url.host):
        return urllib3.PoolManager(headers=headers)
    try:
        proxy = urllib3.util.parse_url(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
        proxy_headers = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
        return urllib3.ProxyManager(proxy.url, headers=headers, proxy_headers=proxy_headers)
    except HTTPError as error:
        # The URL is omitted because it may contain a password.
        raise InputError(f"the {url.scheme}_proxy setting is not an http or https URL") from error


def _iter_body(response: urllib3.BaseHTTPResponse, url: str, max_bytes: int) -> Iterator[bytes]:
    byte_count = 0
    for chunk in response.stream():
        byte_count += len(chunk)
        if byte_count > max_bytes:
            raise DownloadError(f"the response exceeds the limit of {max_bytes:,} bytes", url)
        yield chunk
    response.release_conn()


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
