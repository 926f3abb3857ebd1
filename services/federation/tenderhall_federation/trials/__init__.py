"""Trials of agents on a project's past fixes. Their runs are leased and budgeted like any other, but have no tender."""
