"""Starting, stopping and examining a hall."""
