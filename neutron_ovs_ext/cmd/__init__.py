"""The ``outfitter-metadata`` command, which an operator runs on a host."""
