"""The bridge and the ports that the extension makes on a host."""

META_BRIDGE = 'br-meta'
TAP = 'tap-meta'
TO_META = 'patch-to-meta'
TO_INT = 'patch-from-int'
# The link that Neutron's own metadata_path makes.
STOCK_TO_META = 'int-br-meta'
STOCK_TO_INT = 'phy-br-meta'
