"""The charter in force, its gates on text, and recorded decisions."""
