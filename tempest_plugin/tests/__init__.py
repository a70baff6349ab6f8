"""The tests that tempest discovers."""
