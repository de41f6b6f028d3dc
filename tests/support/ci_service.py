"""Job logs as CI writes them, and a local server that a test scripts as GitHub or Buildkite."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit


def suite_output(files: dict[str, float | bool]) -> str:
    """SGLang's suite runner. A number is a GSM8K score against a floor of 0.7."""
    lines: list[str] = []
    verdicts: dict[bool, list[str]] = {True: [], False: []}
    for index, (name, value) in enumerate(files.items()):
        path, passed = f"/sglang-checkout/test/registered/amd/{name}", value > 0.7
        lines += [f"Begin ({index}/{len(files) - 1}):", f"python3 {path}", ".", "."]
        if not isinstance(value, bool):
            lines += [f"Accuracy: {value:.3f}"] + ([] if passed else [f"AssertionError: {value} not greater than 0.7"])
        lines += ["OK" if passed else "FAILED (errors=1)", f"End ({index}/{len(files) - 1}):"]
        verdicts[passed].append(f"  {path}" if passed else f"  {path} (exit code 1)")
    return "\n".join([*lines, "✓ PASSED:", *verdicts[True], "", "✗ FAILED:", *verdicts[False], "=" * 60])


def github_log(base: str, number: int, output: str) -> str:
    """A pull request's job on a reused workspace, which first prints the merge of the job before."""
    head = f"{number:040x}"
    lines = [
        f"Runner name: 'mi35x-{number}'",
        "[command]/usr/bin/git reset --hard HEAD",
        f"HEAD is now at 4444444 Merge {head} into {'9' * 40}",
        f"[command]/usr/bin/git checkout --progress --force refs/remotes/pull/{number}/merge",
        f"HEAD is now at 3333333 Merge {head} into {base}",
        *output.split("\n"),
    ]
    return "\ufeff" + "".join(f"2026-10-27T08:15:02.1234567Z {line}\n" for line in lines)


@dataclass
class Request:
    path: str
    query: dict[str, str]
    headers: dict[str, str]


@dataclass
class Reply:
    body: Any = ""  # Text as it is, and anything else as JSON.
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    cut: bool = False  # Hang up before the promised length.


class Service:
    """Answers each path from `routes`, after any replies that `faults` holds for it."""

    def __init__(self) -> None:
        self.routes: dict[str, Reply | Callable[[Request], Reply]] = {}
        self.faults: dict[str, list[Reply]] = {}
        self.requests: list[Request] = []
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                url = urlsplit(self.path)
                headers = {name.lower(): value for name, value in self.headers.items()}
                reply = answer(Request(url.path, dict(parse_qsl(url.query)), headers))
                data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
                self.send_response(reply.status)
                for name, value in {"Content-Length": str(len(data) + reply.cut), **reply.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *args: Any) -> None:
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, request: Request) -> Reply:
        self.requests.append(request)
        if self.faults.get(request.path):
            return self.faults[request.path].pop(0)
        route = self.routes.get(request.path, Reply({"message": "Not Found"}, 404))
        return route if isinstance(route, Reply) else route(request)

    def page(self, request: Request, items: list[Any], size: int, key: str = "", total: int = 0) -> Reply:
        number = int(request.query.get("page", 1))
        link = f"{self.url}{request.path}?{urlencode(request.query | {'page': str(number + 1)})}"
        part = items[(number - 1) * size : number * size]
        headers = {"Link": f'<{link}>; rel="next"'} if number * size < len(items) else {}
        return Reply({"total_count": total or len(items), key: part} if key else part, headers=headers)

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()
