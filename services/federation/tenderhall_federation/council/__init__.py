"""The council in the hall: stored sessions, whose turns hosts take one at a time, and what they lead to."""
