"""The rules that turn events into PROV-O. Each reads only its event, so a rebuild gives the same graph."""
