"""The adapters that come with the hall."""
