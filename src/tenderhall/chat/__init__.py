"""Chat control of the hall: the commands, their transports, and notifications."""
