"""The commands that can be written in chat."""
