"""Schedules: tasks that the hall does by the clock."""
