"""A web site on loopback."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site:
    """A page is HTML, or a status with headers and a body, or a function that writes the response itself."""

    def __init__(self):
        self.pages, self.visits, self.host = {}, [], ""

    @property
    def paths(self):
        return [path for path, _ in self.visits if path != "/robots.txt"]

    def url(self, path="/"):
        return f"http://{self.host}{path}"


@contextmanager
def serving_site():
    site = Site()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.visits.append((self.path, time.monotonic()))
            page = site.pages.get(self.path.partition("?")[0], (404, {}, b""))
            with suppress(ConnectionError):
                if callable(page):
                    page(self)
                    return
                status, headers, body = (
                    (200, {"content-type": "text/html"}, page.encode()) if isinstance(page, str) else page
                )
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield site
        server.shutdown()
