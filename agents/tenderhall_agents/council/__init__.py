"""The runner's part in the council: it takes turns from federation, and calls the models."""
