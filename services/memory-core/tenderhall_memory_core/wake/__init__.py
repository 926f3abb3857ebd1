"""What an agent is reminded of before it works."""
