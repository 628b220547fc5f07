"""Real processes over gloo on loopback."""

import socket
import sys

from support.runs import finished, logged, start

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
# A key's bias cannot change attention, so its gradient is rounding noise, which Adam magnifies.
KEY_BIASES = ("k_proj.bias", "key.bias")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def launch(arguments, log, patch=None, second=None, size=2, **environment):
    """`second` is the other processes' arguments, if they differ from the first one's."""
    shared = {"WORLD_SIZE": str(size), "LOCAL_WORLD_SIZE": str(size), "GLOO_SOCKET_IFNAME": LOOPBACK}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), **environment}
    return [
        start([*own, "--device", "cpu"], log, patch, RANK=str(rank), LOCAL_RANK=str(rank), **shared)
        for rank, own in enumerate([arguments] + [second or arguments] * (size - 1))
    ]


def run_both(arguments, log, patch=None, size=2):
    codes = [finished(process) for process in launch(arguments, log, patch, size=size)]
    assert codes == [0] * size, log.read_text()


def figures(run):
    return [line[name] for line in logged(run) for name in ("loss", "gradient_norm")]
