"""Wire models of the event log."""
