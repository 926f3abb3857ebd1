"""Bringing a syndicate-os store into a hall."""
