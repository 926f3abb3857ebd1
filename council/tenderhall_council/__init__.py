"""The council: one deliberation engine, whose formats and voices are data."""
