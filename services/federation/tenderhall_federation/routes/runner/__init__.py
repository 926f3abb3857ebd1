"""The internal routes that only runners call."""
