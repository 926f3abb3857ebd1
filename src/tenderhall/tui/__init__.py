"""`tenderhall tui`: the hall in a terminal."""
