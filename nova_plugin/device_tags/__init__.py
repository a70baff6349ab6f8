"""Device role tags."""
