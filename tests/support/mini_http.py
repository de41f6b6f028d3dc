"""A small, fast HTTP/1.1 server and client on asyncio, for scripted engines."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


# A status, and bytes as they are or anything else as JSON.
# Status 0 writes the bytes, or a stream of them, raw and hangs up.
Response = tuple[int, Any]
Handler = Callable[[Request], Awaitable[Response]]


async def read_message(reader: asyncio.StreamReader) -> tuple[list[str], dict[str, str], bytes]:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return first.split(), headers, await reader.readexactly(int(headers.get("content-length", 0)))


async def listen(handler: Handler, host: str, port: int, reuse_port: bool = False) -> asyncio.Server:
    async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                first, headers, body = await read_message(reader)
                status, reply = await handler(Request(first[0], first[1], headers, body))
                if isinstance(reply, AsyncIterator):
                    async for piece in reply:
                        writer.write(piece)
                        await writer.drain()
                    return
                data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                if status == 0:
                    writer.write(data)
                    return
                head = f"HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n"
                writer.write(head.encode() + data)
        except (asyncio.IncompleteReadError, ConnectionError):
            return
        finally:
            writer.close()

    return await asyncio.start_server(connection, host, port, backlog=4096, reuse_port=reuse_port)


async def call(url: str, request: Request) -> tuple[int, bytes]:
    """Pass a request on to another server. Status 502 if it cannot be reached."""
    host, port = url.removeprefix("http://").split(":")
    try:
        reader, writer = await asyncio.open_connection(host, int(port))
        head = f"{request.method} {request.path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len(request.body)}\r\n"
        head += f"Content-Type: application/json\r\nAuthorization: {request.headers.get('authorization', '')}\r\n\r\n"
        writer.write(head.encode() + request.body)
        first, _, body = await read_message(reader)
        writer.close()
        return int(first[1]), body
    except (OSError, asyncio.IncompleteReadError) as error:
        return 502, json.dumps({"error": {"message": type(error).__name__}}).encode()
