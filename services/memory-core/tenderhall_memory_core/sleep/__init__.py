"""Learning from runs: `intake` queues them from the event log, and `sleeping` turns each into memories."""
