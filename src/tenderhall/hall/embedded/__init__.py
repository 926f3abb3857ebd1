"""The engines of an embedded hall, which run as local processes."""
