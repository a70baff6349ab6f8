"""The ``outfitter-device-cleaner`` service, which runs the cleaners."""
