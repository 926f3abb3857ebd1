"""memory-core's routes."""
