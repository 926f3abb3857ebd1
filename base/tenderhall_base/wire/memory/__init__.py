"""Wire models of memory-core and memory-search."""
