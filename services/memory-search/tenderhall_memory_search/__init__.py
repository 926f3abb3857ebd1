"""memory-search: files, the board and decisions, indexed through memory-core, with cited answers."""
