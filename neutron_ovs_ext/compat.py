"""What differs between the releases of Neutron.

This module can be imported where Neutron is not installed.
"""
