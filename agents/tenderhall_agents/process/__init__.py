"""The code that starts a run's programs, records what they print, and ends them."""
