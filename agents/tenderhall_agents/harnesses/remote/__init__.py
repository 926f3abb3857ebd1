"""Remote agents, which are reached by A2A."""
