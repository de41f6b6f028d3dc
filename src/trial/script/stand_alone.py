"""Waits for the stack, sends the recorded requests, and scores each reply by its last number."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

SETTINGS, *REQUESTS = (json.loads(line) for line in Path(sys.argv[1]).read_bytes().split(b"\n") if line)
ROLES = sorted(SETTINGS["roles"], key=lambda role: role["turn"])
DEADLINE = time.monotonic() + SETTINGS["startup"]
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(url: str, body: Any = None, timeout: float = 30) -> Any:
    """The status, which is 0 if there was no reply, and the text."""
    headers = {"Content-Type": "application/json"}
    if os.environ.get("OPENAI_API_KEY"):
        headers["Authorization"] = "Bearer " + os.environ["OPENAI_API_KEY"]
    data = None if body is None else json.dumps(body).encode()
    try:
        with OPENER.open(urllib.request.Request(url, data, headers), timeout=timeout) as response:
            return response.status, response.read().decode(errors="replace")
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode(errors="replace")
    except Exception as error:
        return 0, repr(error)


def check_processes() -> None:
    for index, pid in enumerate(sys.argv[2:]):
        if not Path(f"/proc/{pid}/cwd").exists():
            sys.exit(f"FAIL: {ROLES[index]['name']} has exited")


def wait_a_little(what: str) -> None:
    check_processes()
    if time.monotonic() > DEADLINE:
        sys.exit(f"FAIL: gave up waiting for {what}")
    time.sleep(0.2)


def served_model() -> str:
    try:
        return str(json.loads(call(SETTINGS["decoder"] + "/v1/models")[1])["data"][0]["id"])
    except (ValueError, LookupError, TypeError):
        return ""


def generate(body: Any, model: str) -> Any:
    if model and "model" in body:
        body["model"] = model
    return call(SETTINGS["front"] + SETTINGS["path"], body, SETTINGS["timeout"])


def answer(request: Any, model: str) -> Any:
    """Whether it is right, or None if the request failed, and the text."""
    status, body = generate(request["body"], model)
    try:
        reply = json.loads(body)
        choice = reply["choices"][0] if "choices" in reply else reply
        text = (choice["message"]["content"] if "message" in choice else choice["text"]) or ""
    except (ValueError, LookupError, TypeError):
        return None, f"HTTP {status}: {body}"
    last = [re.findall(r"-?\d+(?:\.\d+)?", value.replace(",", ""))[-1:] for value in (text, request["gold"])]
    return [float(number) for number in last[0]] == [float(number) for number in last[1]], text


def is_ready(role: Any) -> bool:
    if role["path"]:
        return bool(call(role["url"] + role["path"])[0] == 200)
    address = urllib.parse.urlsplit(role["url"])
    try:
        socket.create_connection((address.hostname, address.port), 30).close()
    except OSError:
        return False
    return True


def main() -> None:
    turn = os.environ.get("ONLY_TURN")
    for role in ROLES:
        while role["url"] and turn in (None, str(role["turn"])) and not is_ready(role):
            wait_a_little(role["name"])
    if turn:
        return
    model = SETTINGS["model"] or served_model()
    while generate(SETTINGS["first"], model)[0] in (0, 503):
        wait_a_little("a first generation")
    if SETTINGS["test"]:
        status = subprocess.call(["sh", os.environ["SCRIPT"], "the_test"], env={**os.environ, "MODEL": model})
        if status:
            sys.exit(f"FAIL: the test command exited with status {status}")
        print("PASS: the test command passed")
        return
    for _ in range(SETTINGS["passes"]):
        with ThreadPoolExecutor(SETTINGS["concurrency"]) as pool:
            results = list(pool.map(lambda request: answer(request, model), REQUESTS))
    for index in [index for index, (right, _) in enumerate(results) if not right][:3]:
        print(f"row {REQUESTS[index]['row']}, gold {REQUESTS[index]['gold']!a}: {results[index][1][:200]!a}")
    marks = [right for right, _ in results]
    score = f"{marks.count(True)} of {len(marks)} right, {marks.count(None)} failed requests"
    check_processes()
    if None in marks or marks.count(True) < SETTINGS["floor"] * len(marks):
        sys.exit(f"FAIL: {score}; the floor is {SETTINGS['floor']:.3f}")
    print(f"PASS: {score}")


main()
