"""The conductor hook."""
