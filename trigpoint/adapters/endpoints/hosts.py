"""Tells from a URL alone whether what is sent to it could be read on the internet. No name is looked up."""

import ipaddress
import re
from urllib.parse import urlsplit

_PRIVATE_NETWORKS = [
    ipaddress.ip_network(network)
    for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
]
_PRIVATE_ENDINGS = (
    "localhost",
    "local",
    "localdomain",
    "internal",
    "intranet",
    "lan",
    "corp",
    "home",
    "home.arpa",
    "svc",
)
# A resolver reads 134744072 and 0x08080808 as addresses.
_NAME_WITH_NO_DOT = re.compile(r"(?!\d+$|0x[0-9a-f]*$)[a-z0-9_-]+")


def is_public_http(url: str) -> bool:
    """Whether the URL is plain http, to a host that is not known to be this machine or on a private network."""
    parts = urlsplit(url)
    return parts.scheme == "http" and not _is_private((parts.hostname or "").removesuffix("."))


def in_clear(secret: str) -> str:
    """The refusal to send what is named. The host is left out, since a URL from a variable is never shown."""
    return (
        f"{secret} would be sent unencrypted, over http:// to a public host. Use https://, or for a server on your "
        "own network, its private address or a name such as vllm or vllm.internal."
    )


def _is_private(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return bool(_NAME_WITH_NO_DOT.fullmatch(host)) or any(host.endswith(f".{each}") for each in _PRIVATE_ENDINGS)
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    if address.is_loopback or address.is_link_local or address.is_unspecified:
        return True
    return any(address in network for network in _PRIVATE_NETWORKS)
