"""The optional bubblewrap sandbox around every program of a run."""
