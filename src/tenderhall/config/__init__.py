"""Settings, the home folder, and where a running hall is found."""
