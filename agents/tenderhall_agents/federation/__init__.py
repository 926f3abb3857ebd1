"""The runner's side of its protocol with federation."""
