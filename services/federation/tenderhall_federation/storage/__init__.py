"""Transactions, the event log and the other ways in which federation uses MongoDB."""
