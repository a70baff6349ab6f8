"""What differs between the releases of Nova.

This module can be imported where Nova is not installed.
"""
