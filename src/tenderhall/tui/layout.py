"""The widths, in columns, at which the dashboard's layout changes."""

BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
FULL_TOP_LINE = 90
