"""The ``outfitter-device-cleaner`` service."""
