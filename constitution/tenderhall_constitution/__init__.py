"""A hall's charter, and the gates that enforce it."""
