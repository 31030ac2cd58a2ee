"""Serves one scene to this machine's browser, and to nothing else."""

import io
import json
import threading
import time
import warnings
from contextlib import redirect_stderr
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

from dfc.tools.viewer.scene import Scene
from dfc.util.errors import DfcError, DfcWarning

PAGE = Path(__file__).with_name("page")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
MAX_REQUEST = 1 << 16  # bytes
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server(ThreadingHTTPServer):
    """Serves the page's files and three calls on a scene: describe, geometry and act."""

    def __init__(self, scene: Scene, port: int = 0) -> None:
        self.scene = scene
        self.files = {f"/{path.name}": path for path in PAGE.iterdir() if path.suffix in TYPES}
        self.files["/"] = PAGE / "index.html"
        self._turn = threading.Lock()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise DfcError(
                f"Cannot serve on port {port}: {error.strerror}. Choose another --http-port."
            ) from None
        self.hosts = [f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/"

    def describe(self, _: dict[str, Any]) -> dict[str, Any]:
        with self._turn:
            return self.scene.describe()

    def geometry(self, request: dict[str, Any]) -> dict[str, Any]:
        return self.scene.geometry(request)

    def act(self, request: dict[str, Any]) -> dict[str, Any]:
        """Carries out a request and gives the next frame, even after an error part of the way."""
        # Every frame is a run, whose progress bar would flicker in the terminal.
        hushed = redirect_stderr(io.StringIO())
        with self._turn, hushed, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DfcWarning)
            problem, begun = "", time.monotonic()
            try:
                self.scene.act(request)
            except DfcError as error:
                problem = str(error)
            notes = (str(w.message) for w in caught if issubclass(w.category, DfcWarning))
            took = {"seconds": time.monotonic() - begun}
            return self.scene.frame() | took | {"error": problem, "warning": next(notes, "")}


class _Handler(BaseHTTPRequestHandler):
    """Answers one connection: GET for the page's files, and POST for calls on the scene."""

    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # the page was closed

    def do_GET(self) -> None:
        file = self.server.files.get(self.path.partition("?")[0])
        if not self._is_from_the_page():
            self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url}")
        elif file is None:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        else:
            self._send(HTTPStatus.OK, f"{TYPES[file.suffix]}; charset=utf-8", file.read_bytes())

    def do_POST(self) -> None:
        server = self.server
        calls = {"/describe": server.describe, "/geometry": server.geometry, "/act": server.act}
        if not self._is_from_the_page() or self.headers.get_content_type() != "application/json":
            self._refuse(HTTPStatus.FORBIDDEN, f"Only the page at {server.url} may do this.")
        elif self.path not in calls:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such call.")
        else:
            try:
                answer = calls[self.path](self._request())
            except DfcError as error:
                self._refuse(HTTPStatus.BAD_REQUEST, str(error))
            else:
                self._send(HTTPStatus.OK, "application/octet-stream", pack(answer))

    def log_message(self, *_: Any) -> None:
        """A line for each frame would bury the address."""

    def _is_from_the_page(self) -> bool:
        """Checks Host against DNS rebinding, and Origin against requests from other sites."""
        host = self.headers["Host"]
        return host in self.server.hosts and self.headers["Origin"] in (None, f"http://{host}")

    def _request(self) -> dict[str, Any]:
        try:
            length = int(self.headers["Content-Length"] or 0)
            request = json.loads(self.rfile.read(length)) if 0 < length <= MAX_REQUEST else None
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            raise DfcError(f"A request must be a JSON object of at most {MAX_REQUEST:,} bytes.")
        return request

    def _refuse(self, status: HTTPStatus, text: str) -> None:
        self._send(status, "text/plain; charset=utf-8", text.encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **HEADERS}.items():
            self.send_header(name, str(value))
        if status != HTTPStatus.OK:
            self.send_header("Connection", "close")  # the request's body may be unread
        self.end_headers()
        self.wfile.write(body)


def pack(answer: dict[str, Any]) -> bytes:
    """Encodes an answer: the length of a JSON header, the header, and each array that it lists."""
    arrays = {name: x for name, x in answer.items() if isinstance(x, np.ndarray)}
    plain = {name: x for name, x in answer.items() if name not in arrays}
    listed = [(name, x.dtype.name, x.nbytes) for name, x in arrays.items()]
    header = json.dumps([plain, listed], allow_nan=False).encode()
    parts = (x.tobytes() for x in arrays.values())
    return b"".join([len(header).to_bytes(4, "little"), header, *parts])
