"""One run, from its lease to its result. `job.py` has the steps in order."""
