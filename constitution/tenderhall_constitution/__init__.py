"""The charter of a hall, and the gates and the calculus that hold its agents to it."""
