"""A model hub with one model, which is also an HTTP proxy that can reach nothing else."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

MODEL = "team/tiny"
CONFIG = b'{"model_type": "tiny"}'


@contextmanager
def hub() -> Iterator[tuple[str, list[str]]]:
    """Gives its URL, and a growing list of the requests."""
    seen: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            seen.append(f"{self.command} {self.path}")
            self.send_response(200 if f"/{MODEL}/resolve/" in self.path else 502)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha1(CONFIG).hexdigest())
            self.send_header("Content-Length", str(len(CONFIG)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(CONFIG)

        do_HEAD = do_GET = do_POST = answer

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()
