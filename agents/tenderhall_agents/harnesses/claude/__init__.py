"""The harness that runs Claude Code as `claude -p`."""
