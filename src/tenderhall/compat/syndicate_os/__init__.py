"""The import of a syndicate-os store, and council results in syndicate-os's layout."""
