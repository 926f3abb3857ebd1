"""The host's environment variables that are passed on to a run's programs."""

import os
from collections.abc import Iterable, Mapping

BASIC_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
NETWORK_VARIABLES = (
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
)


def allowed(environment: Mapping[str, str], extra: Iterable[str] = ()) -> dict[str, str]:
    chosen = {name: environment[name] for name in (*BASIC_VARIABLES, *extra) if name in environment}
    return {"PATH": os.defpath, "LANG": "C.UTF-8", **chosen}
