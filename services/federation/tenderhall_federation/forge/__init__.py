"""Issues and pull requests. The hall's own runner speaks to the forge, so federation never holds its token."""
