"""Peers, and the tasks that they send by A2A. Nothing here knows the SDK."""
