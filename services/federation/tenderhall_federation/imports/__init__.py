"""The import of another system's records. None of them starts any work."""
