"""Shipping the guest tool, as user data or as a package.

None of this runs in a guest, so the tool's one file leaves it out.
"""
