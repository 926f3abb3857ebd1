"""Memories as PostgreSQL and Neo4j store them."""
