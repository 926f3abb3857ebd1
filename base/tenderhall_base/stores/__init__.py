"""MongoDB access, the dumps that backups are made of, and format versions."""
