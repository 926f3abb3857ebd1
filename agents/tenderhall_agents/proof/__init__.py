"""The code that runs a check on the trees that a verdict needs, and reads what each test did."""
