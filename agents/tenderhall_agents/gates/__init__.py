"""The gates around one run: what goes into its prompt, each of its tool calls, and what leaves it."""
