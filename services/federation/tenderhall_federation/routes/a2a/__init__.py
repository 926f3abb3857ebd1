"""The hall as an A2A agent. Only `endpoint.py` can be imported without the extra `a2a`."""
