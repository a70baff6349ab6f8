"""What a service says of Outfitter's part in it, for the list of services."""

import dataclasses
import enum
from importlib import metadata

#: The version that this process has loaded. A later one may be installed.
VERSION = metadata.version('outfitter')
#: Where the Open vSwitch agent reports that, among its ``configurations``.
AGENT_VERSION_KEY = 'outfitter_version'
#: Where it reports whether its metadata proxy is running.
AGENT_PROXY_KEY = 'outfitter_proxy_alive'


class Binary(enum.StrEnum):
    COMPUTE = 'nova-compute'
    CLEANER = 'outfitter-device-cleaner'
    AGENT = 'neutron-openvswitch-agent'
    PROXY = 'outfitter-metadata-proxy'
    CONDUCTOR = 'ironic-conductor'


class Feature(enum.StrEnum):
    """The features that are on or off by host, named as their checks are."""

    DEPLOY_TEMPLATES = 'deploy_templates'
    DEVICE_TAGS = 'device_tags'
    DISTRIBUTED_METADATA = 'distributed_metadata'
    ONE_TIME_USE = 'one-time-use_devices'


@dataclasses.dataclass(frozen=True)
class Part:
    """One service on one host. A value that is not known is None."""

    host: str
    binary: str
    alive: bool | None
    #: Whether it has loaded Outfitter.
    has_outfitter: bool | None = None
    version: str | None = None
    features: list[str] | None = None
    #: The features that it cannot have, as with another virt driver.
    unsupported_features: list[str] = dataclasses.field(default_factory=list)
    #: Whether an operator has taken it, or its host, out of use.
    disabled: bool = False
    #: False if it serves no guest, and so has no use for Outfitter.
    needs_outfitter: bool = True
