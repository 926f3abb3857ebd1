"""Wire models for agents, their runners and the models that they call."""
