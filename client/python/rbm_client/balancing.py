"""Shares calls among replicas, as the C++ client does."""

import json
import re
import socket

Option = tuple[str, str | int]

_QUERIES = [
    {"service": "rbm.v1.InferenceService"},
    *(
        {"service": "rbm.v1.ModelService", "method": method}
        for method in ("GetModel", "ListModels", "ListVersions", "ExportModel")
    ),
]
_RETRIES = {
    "maxAttempts": 5,
    "initialBackoff": "0.05s",
    "maxBackoff": "1s",
    "backoffMultiplier": 3,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": ""},
    "methodConfig": [{"name": _QUERIES, "retryPolicy": _RETRIES}],
}
_ONE_SERVER = re.compile(r"(\[|unix:|localhost:).*|[0-9.:]*")


def _as_ipv4(address: str) -> str:
    host, colon, port = address.rpartition(":")
    if not colon:
        raise ValueError(f"{address!r} needs a port, as in HOST:PORT,HOST:PORT")
    try:
        return f"{socket.gethostbyname(host)}:{port}"
    except OSError:
        return ""  # A stopped container loses its name.


def balance(addresses: str) -> tuple[str, list[Option]]:
    """The target and the options to give gRPC, which takes a list of numeric addresses only."""
    first, *others = addresses.replace(",", " ").split()
    if not others and _ONE_SERVER.fullmatch(first):
        return first, []
    options: list[Option] = [
        ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
        ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ]
    if not others:
        return first, options
    options += [("grpc.default_authority", first), ("grpc.enable_http_proxy", 0)]
    if first.startswith("["):
        return "ipv6:" + ",".join([first, *others]), options
    found = ",".join(filter(None, map(_as_ipv4, [first, *others])))
    if not found:
        raise ValueError(f"cannot look up any of {addresses!r}")
    return f"ipv4:{found}", options
