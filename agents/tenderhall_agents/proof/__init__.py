"""Running a check on the trees that a verdict needs, and reading what each test did."""
