"""openstacksdk calls that list Outfitter's part in each service."""

from collections.abc import Iterator, Mapping
import dataclasses
from typing import Any, Self

from keystoneauth1 import adapter
from openstack import resource

from osc_plugin import base
from outfitter import parts

VERSION = '1.5'


class Service(base.Resource):
    """One service on one host. A value that is not known is None."""

    VERSION = VERSION

    base_path = '/outfitter-services'
    resources_key = 'services'

    host = resource.Body('host')
    #: ``nova-compute``, ``outfitter-device-cleaner``,
    #: ``neutron-openvswitch-agent``, ``outfitter-metadata-proxy`` or
    #: ``ironic-conductor``.
    binary = resource.Body('binary')
    is_alive = resource.Body('alive', type=bool)
    #: Whether the service has loaded Outfitter.
    has_outfitter = resource.Body('has_outfitter', type=bool)
    #: Outfitter's version. The first release does not report one.
    version = resource.Body('version')
    #: The names of the features that are on.
    features = resource.Body('features', type=list)
    #: The features that it cannot have, as with another virt driver.
    unsupported_features = resource.Body('unsupported_features', type=list)
    #: Whether an operator has taken it, or its host, out of use.
    is_disabled = resource.Body('disabled', type=bool)
    #: False if it serves no guest, and so has no use for Outfitter.
    needs_outfitter = resource.Body('needs_outfitter', type=bool)
    #: Whether it has started so recently that it may lack only its version.
    is_starting = resource.Body('starting', type=bool, default=False)

    @classmethod
    def of(cls, session: adapter.Adapter) -> Iterator[Self]:
        """Yield the services that a compute or a bare metal proxy knows."""
        for page in base.pages(
            session,
            cls.base_path,
            cls.resources_key,
            version=VERSION,
            params={},
        ):
            yield from (cls.existing(**item) for item in page['services'])

    @classmethod
    def of_agents(
        cls, network: Any, hypervisors: Mapping[str, bool]
    ) -> Iterator[Self]:
        """Yield the Open vSwitch agents, from their reports to Neutron.

        An agent's metadata proxy is yielded too if it is not running.

        :param hypervisors: The hosts that run guests, and whether each is
            disabled.
        """
        feature = parts.Feature.DISTRIBUTED_METADATA.value
        for agent in network.agents(binary=parts.Binary.AGENT.value):
            report = agent.configuration or {}
            is_on = feature in report.get('extensions', ())
            part = parts.Part(
                agent.host,
                agent.binary,
                agent.is_alive,
                has_outfitter=is_on,
                version=report.get(parts.AGENT_VERSION_KEY),
                features=[feature] if is_on else [],
                disabled=hypervisors.get(agent.host, False),
                needs_outfitter=agent.host in hypervisors,
            )
            if agent.is_alive and report.get(parts.AGENT_PROXY_KEY) is False:
                proxy = dataclasses.replace(
                    part, binary=parts.Binary.PROXY.value, alive=False
                )
                yield cls.existing(**dataclasses.asdict(proxy))
            # An agent sends its first report before Outfitter can add to it.
            yield cls.existing(
                **dataclasses.asdict(part),
                starting=agent.last_heartbeat_at == agent.started_at,
            )
