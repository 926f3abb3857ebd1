"""The HTTP client and server that all services share."""
