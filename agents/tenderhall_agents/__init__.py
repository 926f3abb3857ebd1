"""The runner: it takes leased runs, has an agent do them on this host, and checks the result."""
