"""Rules that sort the files of a change, from their names and text alone."""
