"""Finding memories: `gathering` finds candidates, `ranking` scores them, and `search` runs the two."""
