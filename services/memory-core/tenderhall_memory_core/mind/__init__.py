"""Pure functions on an agent's own history: utility, freshness, affect, goals and its narrative."""
