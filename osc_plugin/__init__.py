"""The client: openstacksdk resources and ``openstack`` commands."""
