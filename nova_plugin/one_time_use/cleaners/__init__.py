"""The cleaners: plugins of the group ``outfitter.device_cleaners``."""
