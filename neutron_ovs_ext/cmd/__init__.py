"""The commands that an operator runs on a host."""
