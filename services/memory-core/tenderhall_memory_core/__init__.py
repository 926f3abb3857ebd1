"""memory-core: what agents remember, how it is found, and what it learns from verified runs."""
