"""The hall's web pages, rendered on the server."""
