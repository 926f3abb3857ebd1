"""The edges between memories, and the communities that they form."""
