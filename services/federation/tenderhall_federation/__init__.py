"""The federation service: board, inbox, tenders, runs, ledger and the event log."""
