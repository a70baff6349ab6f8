"""What ``outfitter-status`` reports about distributed metadata."""

from oslo_config import cfg

from neutron_ovs_ext import conflicts
from neutron_ovs_ext import errors
from neutron_ovs_ext import names
from neutron_ovs_ext import upstream
from neutron_ovs_ext.proxy import version
from outfitter.status.host import Host
from outfitter.status.verdict import Verdict


def distributed_metadata(host: Host) -> Verdict:
    agent = host.settings(
        'neutron', 'neutron-openvswitch-agent', *names.AGENT_FILES
    )
    extensions = agent.get('agent', cfg.ListOpt('extensions', default=[]))
    verdict = Verdict(
        [upstream.AGENT], agent, 'distributed_metadata' in extensions
    )
    if not verdict.is_wanted:
        return verdict
    mappings = agent.get('ovs', cfg.ListOpt('bridge_mappings', default=[]))
    verdict.failures += conflicts.find(
        extensions, [mapping.partition(':')[2].strip() for mapping in mappings]
    )
    # The service checks its own HAProxy, which may be in another container.
    if not agent.get('outfitter', cfg.BoolOpt('metadata_proxy_service')):
        try:
            version.find_haproxy()
        except errors.MetadataError as exc:
            verdict.failures.append(str(exc))
    return verdict
