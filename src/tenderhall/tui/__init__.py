"""The full-screen dashboard that `tenderhall tui` opens."""
