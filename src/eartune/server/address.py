"""Where the server listens, and the rule that others may reach it only with a key."""

import errno
import ipaddress
import os
import socket

from eartune.errors import OptionError

KEY_VARIABLE = "EARTUNE_API_KEY"


def is_local(host: str) -> bool:
    """By its spelling alone, since whoever owns a name can point it anywhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def key_for(host: str) -> str | None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise OptionError(f"{KEY_VARIABLE} has characters that clients cannot send. Keep it to plain ASCII.")
    if not key and not is_local(host):
        raise OptionError(
            f"--host is {host!r}, which other machines may reach. Set {KEY_VARIABLE} to a long secret for "
            "clients to send as their API key, or leave --host out."
        )
    return key or None


def bound_socket(host: str, port: int) -> socket.socket:
    """Not listening yet, so that nobody is kept waiting while a model loads."""
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")  # for a quick restart
        bound.bind((host, port))
    except OSError as error:
        bound.close()
        advice = (
            "Choose another --port."
            if error.errno in (errno.EADDRINUSE, errno.EACCES)
            else "--host takes one of this machine's addresses, without a port, or 0.0.0.0 for all of them."
        )
        raise OptionError(f"Port {port} of {host} cannot be used: {error.strerror}. {advice}") from error
    return bound


def url_of(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
