"""Alembic's scripts for the side tables."""
