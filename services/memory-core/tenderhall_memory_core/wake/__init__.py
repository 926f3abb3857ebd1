"""Wake: the memories that an agent is given before it works."""
