"""Keeps web_fetch off private addresses."""

import asyncio
import ipaddress
import socket
from collections.abc import Sequence

import httpx2

from retinue.errors import BadInput

_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    # The forms of IPv6 that wrap an IPv4 address lie outside global unicast, or are 6to4 or Teredo.
    if isinstance(ip, ipaddress.IPv6Address) and (ip not in _GLOBAL_UNICAST or ip.sixtofour or ip.teredo):
        return False
    return ip.is_global and not ip.is_multicast and ip not in ipaddress.ip_network("192.0.0.0/24")


def is_allowed(url: httpx2.URL, allowed_hosts: Sequence[str]) -> bool:
    """An entry with no port allows the host's usual ones."""
    for entry in allowed_hosts:
        allowed = httpx2.URL(entry if "://" in entry else f"{url.scheme}://{entry}")
        if (allowed.host, allowed.port) == (url.host, url.port):
            return True
    return False


async def addresses_of(url: httpx2.URL, allowed_hosts: Sequence[str]) -> list[str]:
    """The caller connects to these, and not to the name, whose next answer could differ."""
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInput("it is not an http or https address")
    try:
        answers = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise BadInput(f"the host {url.host} was not found") from None
    addresses = list(dict.fromkeys(str(answer[4][0]) for answer in answers))
    if not is_allowed(url, allowed_hosts) and not all(map(is_public, addresses)):
        raise BadInput(f"{url.netloc.decode()} is a private address, and the job's `allow_hosts` does not list it")
    return addresses
