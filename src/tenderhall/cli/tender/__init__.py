"""The `tenderhall tender` commands."""
