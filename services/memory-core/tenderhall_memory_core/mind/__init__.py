"""Pure functions on an agent's own history: utility, decay, affect, goals and its narrative."""
