"""The code that starts, stops and examines a hall."""
