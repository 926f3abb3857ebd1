"""The provenance service: it follows federation's event log and tells it as PROV-O."""
