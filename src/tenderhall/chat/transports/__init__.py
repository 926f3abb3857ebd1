"""The transports, which carry chat's messages and replies."""
