"""The ``openstack`` commands, and the hooks that extend upstream commands."""
