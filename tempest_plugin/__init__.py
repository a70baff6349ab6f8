"""Tempest tests for a cloud that runs Outfitter."""
