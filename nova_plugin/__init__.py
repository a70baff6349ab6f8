"""The plugins for Nova."""
