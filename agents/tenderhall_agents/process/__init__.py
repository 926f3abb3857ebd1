"""Starting a run's programs, recording what they print, and ending them."""
