"""What ``outfitter-status`` reports about distributed metadata."""

import os
import shutil

from oslo_config import cfg

from neutron_ovs_ext import conflicts
from neutron_ovs_ext import names
from neutron_ovs_ext import upstream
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
    # Root starts HAProxy, and root's PATH may be longer than the caller's.
    path = f'{os.environ.get("PATH", "")}:/usr/local/sbin:/usr/sbin'
    if not shutil.which('haproxy', path=path):
        verdict.failures.append('Install HAProxy 2.6 or later.')
    return verdict
