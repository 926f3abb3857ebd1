"""Stored posts and mail."""
