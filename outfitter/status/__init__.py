"""The ``outfitter-status`` command, which imports no service."""
