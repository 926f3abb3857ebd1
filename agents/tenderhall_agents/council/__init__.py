"""Taking the council's turns from federation, and calling the models for them."""
