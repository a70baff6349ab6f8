"""Additions to the ``openstack`` command."""
