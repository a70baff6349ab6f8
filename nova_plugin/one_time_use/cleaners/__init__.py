"""The cleaners, which erase or reset one device, and their base class.

They are plugins of the entry point group ``outfitter.device_cleaners``.
"""
