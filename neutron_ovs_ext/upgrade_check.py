"""What ``outfitter-status`` says of distributed metadata."""

import os
import shutil

from oslo_config import cfg

from neutron_ovs_ext import conflicts
from neutron_ovs_ext import names
from neutron_ovs_ext import upstream
from outfitter.status import host as hosts
from outfitter.status.verdict import Verdict


def distributed_metadata(host: hosts.Host) -> Verdict:
    agent = host.settings(
        'neutron', 'neutron-openvswitch-agent', *names.AGENT_FILES
    )
    extensions = agent.get('agent', cfg.ListOpt('extensions', default=[]))
    verdict = Verdict(upstream.AGENT, 'distributed_metadata' in extensions)
    if not verdict.is_wanted:
        return verdict
    mappings = agent.get('ovs', cfg.ListOpt('bridge_mappings', default=[]))
    verdict.failures += conflicts.find(
        extensions, [x.partition(':')[2].strip() for x in mappings]
    )
    # Root starts it, and may have more on its path than whoever asks.
    path = f'{os.environ.get("PATH", "")}:/usr/local/sbin:/usr/sbin'
    if not shutil.which('haproxy', path=path):
        verdict.failures.append('Install HAProxy 2.6 or later.')
    return verdict
