"""Making the roster known to other programs."""
