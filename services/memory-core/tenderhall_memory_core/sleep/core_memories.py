"""The promotion of memories to core memories, which never fade."""

PASSES_TO_BE_CORE = 10
