"""Serves the stand-in on loopback, for tests and benchmarks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from retinue.standin.api import StandIn


class _Server(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False


@contextmanager
def serving(stand_in: StandIn) -> Iterator[str]:
    """Yields the base URL."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # Callers are killed and cancelled on purpose.
                super().handle()

        def do_POST(self) -> None:
            content = self.rfile.read(length := int(self.headers.get("content-length", 0)))
            if len(content) < length:
                raise ConnectionError
            response = stand_in.respond(self.path, self.headers.get("authorization", ""), content)
            self.send_response(response.status)
            for name, value in (response.headers | {"transfer-encoding": "chunked"}).items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in response.chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            if response.cut:
                self.close_connection = True
            else:
                self.wfile.write(b"0\r\n\r\n")

        def log_message(self, format: str, *args: object) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
