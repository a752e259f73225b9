"""A loopback server that stands in for the pinned addresses."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from advord.datasets import FILES
from tests.data import data_folder


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = (self.server.folder / self.path.rpartition("/")[2]).read_bytes()
        fault, half = self.server.fault, body[: len(body) // 2]
        if fault == "absent":
            return self.send_error(404)
        if fault == "hang up":
            return None
        self.send_response(200)
        self.send_header("Content-Length", str(len(half if fault == "short" else body)))
        self.end_headers()
        sent = {"corrupt": body.replace(b"1", b"2", 1), "cut off": half, "short": half}
        self.wfile.write(sent.get(fault, body))

    def log_message(self, *_):
        pass


@contextmanager
def serving_upstream(monkeypatch, cache):
    """Point every address at the server, and the user's cache folder at ``cache``."""
    folder = data_folder("ordinal") / "upstream"
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.requests, server.fault = folder, [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        for file, (_, digest) in FILES.items():
            monkeypatch.setitem(FILES, file, (f"{server.url}/{file}", digest))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.os_cache", lambda project: cache / project)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
