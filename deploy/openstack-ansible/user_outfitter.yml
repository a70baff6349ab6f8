---
# Copy this to /etc/openstack_deploy. The role has this variable among its own
# vars, which only a user variable can replace. If you set it already, add
# Outfitter to your list instead.
neutron_user_pip_packages: ["{{ outfitter_package }}"]
