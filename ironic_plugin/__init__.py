"""The plugins for Ironic."""
