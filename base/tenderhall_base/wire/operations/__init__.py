"""The models for running a hall: its status, its backups and imports into it."""
