"""memory-core: the service that stores and recalls agents' memories, and learns from their runs."""
