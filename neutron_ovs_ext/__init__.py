"""Distributed metadata for Neutron's Open vSwitch agent."""
