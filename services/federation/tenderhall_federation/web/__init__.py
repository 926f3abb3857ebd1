"""The board as a page, rendered on the server."""
