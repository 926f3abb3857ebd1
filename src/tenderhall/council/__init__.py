"""The client's side of a council session, with a hall or without one."""
