"""Keeping the hall running: its timer, health, metrics, pauses and what waits for the operator."""
