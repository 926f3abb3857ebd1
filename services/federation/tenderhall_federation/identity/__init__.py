"""The hall's agents, their tokens and their accounts with model providers."""
