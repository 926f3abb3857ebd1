"""Recall: `candidates` finds memories, `scores` ranks them, and `search` runs the two."""
