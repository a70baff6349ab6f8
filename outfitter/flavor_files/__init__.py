"""The reader of flavor files. It imports no client and no service."""
