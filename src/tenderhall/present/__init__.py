"""Tenders, sessions and tables as text, for the command line and the dashboard."""
