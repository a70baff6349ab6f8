"""Flavor extra spec validation."""
