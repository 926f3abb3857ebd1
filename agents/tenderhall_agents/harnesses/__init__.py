"""The programs through which agents work."""
