"""What agents perceive of themselves, and what the hall observes of them. No gate reads any of it."""
