"""How vLLM 0.35's MoRIIO connector makes a server known to its router."""

import os
import threading
import time
from typing import Any

import msgpack
import zmq

DEFAULT_ROUTE = "127.0.0.9"  # Stands for an address on which the server does not listen.


def start_heartbeat(role: str, config: dict[str, Any]) -> None:
    host = config.get("host_ip") or os.environ.get("VLLM_HOST_IP") or DEFAULT_ROUTE
    message = {
        "type": role[0].upper(),
        "http_address": f"{host}:{config['http_port']}",
        "zmq_address": f"host:{host},handshake:{config['handshake_port']},notify:{config['notify_port']}",
        "dp_size": 1,
        "tp_size": 1,
        "transfer_mode": "READ" if config.get("read_mode") else "WRITE",
    }

    def beat() -> None:
        link = zmq.Context().socket(zmq.DEALER)
        link.connect(f"tcp://{config['proxy_ip']}:{config['proxy_ping_port']}")
        while True:
            link.send(msgpack.dumps(message))
            time.sleep(0.5)

    threading.Thread(target=beat, daemon=True).start()
