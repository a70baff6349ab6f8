"""The names of things on a host: the bridge, its ports, and the files."""

META_BRIDGE = 'br-meta'
TAP = 'tap-meta'
TO_META = 'patch-to-meta'
TO_INT = 'patch-from-int'
# The patch ports that Neutron's own metadata_path extension creates.
METADATA_PATH_TO_META = 'int-br-meta'
METADATA_PATH_TO_INT = 'phy-br-meta'

#: The proxy's folder, in Neutron's ``state_path``.
FOLDER = 'distributed-metadata'

#: Where packages and devstack keep the agent's configuration.
AGENT_FILES = (
    '/etc/neutron/neutron.conf',
    '/etc/neutron/plugins/ml2/ml2_conf.ini',
    '/etc/neutron/plugins/ml2/openvswitch_agent.ini',
)
