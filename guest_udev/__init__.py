"""``outfitter-udev``, which names a guest's NICs and disks by their tags.

It runs inside guests, so it uses only the standard library of Python 3.9.
"""
