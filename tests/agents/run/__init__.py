"""Projects and proof, on one hall that has this machine's toolchains."""
