"""The provenance service, which follows federation's event log and describes it in PROV-O."""
