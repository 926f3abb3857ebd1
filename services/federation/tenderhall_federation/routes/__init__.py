"""HTTP routes. Each says who may call it, and hands over to a command or a query."""
