"""Stored tenders, projects, approvals and credit, with the rules for changing them."""
