"""Starting and stopping the review server."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from werkzeug.serving import WSGIRequestHandler, make_server

from genremap.batch.input_selection import InputSelection
from genremap.catalogue.id_lists import Ids
from genremap.catalogue.sources import Metadata
from genremap.core.arguments import Paths, normalize_paths
from genremap.core.errors import GenremapError
from genremap.io.output_guard import check_output_directory
from genremap.labels.store import LabelStore
from genremap.pages.model import Model, load_model
from genremap.review.app import create_app
from genremap.review.volume_repository import VolumeRepository
from genremap.sources.source import NumberedFiles

_LOOPBACK_ADDRESS = "127.0.0.1"
_SHUTDOWN_POLL_SECONDS = 0.05


class _QuietRequestHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


@contextmanager
def review_server(
    inputs: Paths,
    labels: str | Path,
    model: str | Path | Model | None = None,
    *,
    port: int = 0,
    maps: str | Path | None = None,
    audit: str | Path | None = None,
    metadata: Metadata = None,
    ids: Ids = None,
    numbered_files: NumberedFiles | None = None,
) -> Iterator[str]:
    """Serve the review interface on the loopback address in a `with` block, and yield its URL.

    Labels are saved in the directory `labels`. `maps` is a directory of maps to reuse, and `audit`
    is a corpus whose sample is to be checked. `port=0` takes any free port. The other
    parameters are those of `classify_all`.
    """
    selection = InputSelection.from_arguments(inputs, ids, metadata, numbered_files=numbered_files)
    store = LabelStore(check_output_directory(labels))
    loaded_model = load_model(model)
    audit_session = None
    if audit:
        from genremap.review.audit_session import AuditSession

        audit_session = AuditSession(normalize_paths(audit)[0])
    maps_directory = normalize_paths(maps)[0] if maps else None
    with ExitStack() as stack:
        listener = stack.enter_context(_create_listener(port))
        repository = VolumeRepository(selection, loaded_model, store, maps_directory)
        stack.enter_context(closing(repository))
        server = make_server(
            _LOOPBACK_ADDRESS,
            port,
            create_app(repository, store, audit_session),
            threaded=True,
            request_handler=_QuietRequestHandler,
            fd=listener.fileno(),
        )
        stack.callback(server.server_close)
        threading.Thread(
            target=server.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True
        ).start()
        stack.callback(server.shutdown)
        path = "/audit" if audit_session else "/"
        yield f"http://{_LOOPBACK_ADDRESS}:{listener.getsockname()[1]}{path}"


def _create_listener(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK_ADDRESS, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise GenremapError(f"port {port} cannot be used ({cause}): choose a --port") from error
