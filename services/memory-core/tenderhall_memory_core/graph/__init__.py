"""Edges between memories, their communities, and their projection into Neo4j."""
