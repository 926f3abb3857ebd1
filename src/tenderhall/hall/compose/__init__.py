"""The hall with its services and engines in containers. The runner and chat stay on the host."""
