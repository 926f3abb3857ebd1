"""A package, so that what these tests share stops when they end."""
