"""The parsers of models' answers."""
