"""``outfitter-metadata-proxy``: the proxy as a service of its own."""

import logging
import os
import pathlib
import signal
import sys

from oslo_config import cfg

from neutron_ovs_ext import errors
from neutron_ovs_ext import names
from neutron_ovs_ext.proxy import service
from neutron_ovs_ext.proxy import version

LOG = logging.getLogger(__name__)

_STATE_PATH = cfg.StrOpt(
    'state_path',
    default='/var/lib/neutron',
    help="The Open vSwitch agent's state_path.",
)


def main() -> int:
    logging.basicConfig(
        stream=sys.stdout,
        level=logging.INFO,
        format='%(asctime)s %(levelname)s %(message)s',
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    config = cfg.ConfigOpts()
    config.register_cli_opt(_STATE_PATH)
    try:
        config(
            project='neutron',
            prog='outfitter-metadata-proxy',
            description="Run this host's metadata proxy in the foreground. "
            'The Open vSwitch agent configures it through a folder in '
            'state_path, which is the only option that is read here.',
            default_config_files=list(
                filter(os.path.exists, names.AGENT_FILES)
            ),
        )
        folder = pathlib.Path(config.state_path).absolute() / names.FOLDER
        service.Service(folder, version.find_haproxy()).run()
    except KeyboardInterrupt:
        LOG.info('Stopped')
    except (cfg.Error, errors.MetadataError, OSError) as exc:
        LOG.critical('%s', exc)
        return 1
    return 0
