"""What differs between the releases of Ironic.

This module can be imported where Ironic is not installed.
"""
