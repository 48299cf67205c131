"""The review server: its routes, and starting and stopping it."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from flask import Flask, Response, abort, redirect, render_template, request, url_for
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from genremap.batch.input_selection import InputSelection
from genremap.catalogue.id_lists import Ids
from genremap.catalogue.lookup import Metadata
from genremap.core.arguments import Paths, normalize_paths
from genremap.core.errors import GenremapError, InputError, OutputError
from genremap.corpus.audit.answer_log import BrowserAnswer
from genremap.io.outputs import check_output_directory
from genremap.labels.store import LabelStore
from genremap.lines.line_types import LINE_TYPES
from genremap.pages.maps.rendering import BROAD_COLORS, COLORS
from genremap.pages.model import Model, load_model
from genremap.review.audit_session import AuditSession
from genremap.review.descriptions import serialize_genres
from genremap.review.editing import ChangeRequest, ConflictError, LabelService
from genremap.review.serializers import serialize_line_types, serialize_reasons, serialize_volume
from genremap.review.volume_list import ROW_LIMIT, find_next_volume, list_volumes
from genremap.review.volume_repository import VolumeRepository
from genremap.sources.source import NumberedFiles

_LOOPBACK_ADDRESS = "127.0.0.1"
_SHUTDOWN_POLL_SECONDS = 0.05


_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUS_CODES: dict[type[Exception], int] = {ConflictError: 409, OutputError: 500}
_MAX_REQUEST_BYTES = 16 << 20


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
    audit_session = AuditSession(normalize_paths(audit)[0]) if audit else None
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


def create_app(
    repository: VolumeRepository, store: LabelStore, audit: AuditSession | None = None
) -> Flask:
    """Return the application, with the audit routes if `audit` is given."""
    app = Flask(__name__)
    # Refusing other Host headers prevents DNS rebinding.
    app.config.update(
        TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES
    )
    app.before_request(_refuse_cross_origin_request)
    app.after_request(_add_security_headers)
    app.register_error_handler(GenremapError, _serialize_error)
    app.register_error_handler(HTTPException, _serialize_error)
    app.jinja_env.globals.update(
        genres=serialize_genres(),
        has_audit=bool(audit),
        label_directory=str(store.path.resolve()).encode(errors="replace").decode(),
    )
    _add_list_routes(app, repository, store)
    _add_volume_routes(app, repository, LabelService(store))
    if audit:
        _add_audit_routes(app, repository, audit)
    return app


def _add_list_routes(app: Flask, repository: VolumeRepository, store: LabelStore) -> None:
    @app.get("/")
    def render_list() -> str:
        return render_template("list.html", model_name=repository.model.name, row_limit=ROW_LIMIT)

    @app.get("/next")
    def redirect_to_next_volume() -> Any:
        order = request.args.get("order", "")
        key = find_next_volume(repository, store, order, request.args["id"])
        return redirect(url_for("render_volume", id=key, order=order) if key else "/")

    @app.get("/api/volumes")
    def get_volumes() -> dict[str, Any]:
        order, status, text = (request.args.get(name, "") for name in ("order", "status", "q"))
        offset = request.args.get("offset", 0, int)
        return list_volumes(repository, store, order, status, text, offset)


def _add_volume_routes(app: Flask, repository: VolumeRepository, labels: LabelService) -> None:
    @app.get("/volume")
    def render_volume() -> str:
        return render_template("volume.html", line_types=LINE_TYPES)

    @app.get("/api/volume")
    def get_volume() -> dict[str, Any]:
        volume = repository.open_volume(request.args["id"], reload=True)
        return serialize_volume(volume) | {"labels": labels.get_state(volume)}

    @app.get("/api/reasons")
    def get_reasons() -> dict[str, Any]:
        volume = repository.open_volume(request.args["id"])
        return serialize_reasons(volume, request.args.get("page", -1, int), repository.model)

    @app.get("/api/lines")
    def get_line_types() -> dict[str, Any]:
        return {"pages": serialize_line_types(repository.open_volume(request.args["id"]).content)}

    @app.patch("/api/labels")
    def update_labels() -> dict[str, Any]:
        volume = repository.open_volume(request.args["id"])
        return labels.apply_changes(volume, _parse_body(ChangeRequest[str]))


def _add_audit_routes(app: Flask, repository: VolumeRepository, audit: AuditSession) -> None:
    @app.get("/audit")
    def render_audit() -> str:
        colors = BROAD_COLORS | {"biography": COLORS["bio"]}
        return render_template("audit.html", audit=audit, colors=colors)

    @app.get("/api/audit")
    def get_sample() -> dict[str, Any]:
        return audit.get_state()

    @app.get("/api/audit/page")
    def get_sampled_page() -> dict[str, Any]:
        page = request.args.get("page", -1, int)
        return {"content": audit.get_page(repository, request.args["id"], page)}

    @app.patch("/api/audit")
    def update_answers() -> dict[str, Any]:
        return audit.apply_changes(_parse_body(ChangeRequest[BrowserAnswer | None]))


def _refuse_cross_origin_request() -> None:
    origin = request.host_url.rstrip("/")
    is_same_origin = request.headers.get("Origin", origin) == origin and (
        request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
    )
    # Only /api/ routes carry data, so links from other sites to the HTML routes are allowed.
    if request.path.startswith("/api/") and not is_same_origin:
        abort(403, "Requests from other sites are refused")


def _add_security_headers(response: Response) -> Response:
    response.headers.update(_SECURITY_HEADERS)
    return response


def _serialize_error(error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    return {"error": str(error)}, _STATUS_CODES.get(type(error), 400)


def _parse_body[Body](body_type: type[Body]) -> Body:
    try:
        return msgspec.convert(request.get_json(), body_type)
    except msgspec.ValidationError as error:
        raise InputError(f"the request body is invalid: {error}") from error
