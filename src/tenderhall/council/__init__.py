"""The council from the outside: through a hall, or with none."""
