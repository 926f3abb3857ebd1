"""A runner's part of a trial: finding past fixes, keeping them from the agent, and judging by their tests."""
