"""The compute API and the metadata application."""
