"""Gives commands, as JSON on standard input, to the argument parser of the program named in sys.argv[1].

It runs in that program's environment. The last line of output lists, for each command, the parser's error or null.
"""

import argparse
import contextlib
import importlib
import io
import json
import sys
from collections.abc import Callable
from typing import Any


def parser_of(program: str) -> Callable[[list[str]], Any]:
    load = importlib.import_module
    if program == "vllm":
        vllm = load("vllm.utils.argparse_utils").FlexibleArgumentParser()
        load("vllm.entrypoints.cli.serve").ServeSubcommand().subparser_init(vllm.add_subparsers(dest="subparser"))
        return lambda argv: vllm.parse_args(argv[1:])
    if program == "sglang.launch_server":
        sglang = argparse.ArgumentParser()
        load("sglang.srt.server_args").ServerArgs.add_cli_args(sglang)
        return lambda argv: sglang.parse_args(argv[3:])
    if program == "vllm-router":
        return lambda argv: load("vllm_router.launch_router").parse_router_args(argv[1:])
    return lambda argv: load(program).parse_router_args(argv[3:])


def error_of(parse: Callable[[list[str]], Any], argv: list[str]) -> str | None:
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            parse(argv)
        except SystemExit:
            return said.getvalue().splitlines()[-1]
    return None


if __name__ == "__main__":
    parser = parser_of(sys.argv[1])
    print(json.dumps([error_of(parser, argv) for argv in json.load(sys.stdin)]))
