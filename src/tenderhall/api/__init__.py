"""Internal clients for the routes that the public `Client` does not cover."""
