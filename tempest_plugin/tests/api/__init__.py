"""Tests that need no login to a guest."""
