"""A container's health check. It runs often, so it imports little."""

import json
import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    service = HTTPConnection("127.0.0.1", json.loads(os.environ["TENDERHALL_CONFIG"])["port"], timeout=8)
    service.request("GET", "/health")
    sys.exit(service.getresponse().status != 200)
