"""Standing automation: tasks that the hall does by the clock."""
