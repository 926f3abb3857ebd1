"""Learning from runs: `queue` takes them from the event log, and `lessons` turns each into memories."""
