"""Backing a running hall up into one file, and restoring it into an empty hall."""
