"""Keeping the host's flows, map and records in step with Neutron's ports."""
