"""The ``outfitter-device-cleaner`` command."""

import functools
import os
import pathlib
import pwd
import signal
import sys
import threading
from typing import NoReturn

from nova import config
from nova import rpc
import nova.conf
from nova.scheduler.client import report
from oslo_config import cfg
from oslo_log import log as logging

from nova_plugin import conf
from nova_plugin import upstream
from nova_plugin.one_time_use import keeper
from nova_plugin.one_time_use import ledger as ledgers
from nova_plugin.one_time_use import placement
from nova_plugin.one_time_use.cleaning import loop
from nova_plugin.one_time_use.cleaning import notifications
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.cleaning import service as services
from outfitter import upstream as contract

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

_ARGUMENTS = [
    cfg.BoolOpt(
        'once',
        default=False,
        help=(
            'Clean what is dirty now, then exit: with 1 if one of those '
            'devices is not available yet.'
        ),
    ),
    cfg.BoolOpt(
        'dry-run',
        default=False,
        help='Say what would be done for each device, change nothing, exit.',
    ),
]


class _LateClient:
    """Nova's Placement client, which asks Keystone as it is made.

    So it is made when it is needed, and an outage then is like any other.
    """

    def __getattr__(self, name: str) -> object:
        return getattr(report.report_client_singleton(), name)


def main() -> None:
    try:
        upstream.CLEANER.check()
        conf.register(CONF)
        CONF.register_cli_opts(_ARGUMENTS)
        config.parse_args(
            sys.argv,
            default_config_files=cfg.find_config_files('nova', 'nova-compute'),
            configure_db=False,
            init_rpc=False,
        )
        service = _start()
        _exit(0 if _serve(service) else 1)
    except (
        cfg.Error,
        contract.UnsupportedService,
        privileged.Gone,
        profiles.BadProfile,
        *keeper.FAULTS,
    ) as exc:
        print(exc, file=sys.stderr)
        _exit(1)
    except Exception:
        LOG.exception('The cleaner has failed.')
        _exit(1)


def _start() -> services.Service:
    options = CONF.outfitter
    found = profiles.load(CONF)
    if os.geteuid():
        sys.exit(
            'Start this as root. All but its privileged process then runs as '
            'the owner of the ledger.'
        )
    ledger = ledgers.Ledger(options.device_ledger_path, CONF.host)
    if (CONF.once or CONF.dry_run) and not ledger.exists():
        sys.exit(
            f'There is no ledger in {ledger.folder}. Give the configuration '
            f'of an outfitter-nova-compute that has one_time_use devices.'
        )
    privileged.configure(privileged.Setup(CONF.host, ledger, found))
    privileged.start(options.cleaning_workers)
    _become_owner(ledger.folder)
    logging.setup(CONF, 'nova')
    rpc.init(CONF)
    if ledger.exists():
        ledger.check()
    else:
        LOG.warning('There is no ledger in %s yet.', ledger.folder)
    return services.Service(
        keeper.Keeper(ledger, placement.Placement(_LateClient())),
        found,
        options.cleaning_attempts,
        0 if CONF.once or CONF.dry_run else options.cleaning_retry_delay,
    )


def _become_owner(folder: pathlib.Path) -> None:
    """Become the compute service's user, whose files we share."""
    found = next(x for x in (folder, *folder.parents) if x.exists()).stat()
    try:
        user = pwd.getpwuid(found.st_uid)
    except KeyError:
        # The user of a container may have a number and no name.
        os.setgroups([])
        os.setgid(found.st_gid)
    else:
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
    os.setuid(found.st_uid)


def _serve(service: services.Service) -> bool:
    if CONF.dry_run:
        for line in service.rehearse():
            print(line)
        return True
    announce = functools.partial(
        notifications.send, service.keeper.ledger, CONF.host
    )
    work = loop.Loop(service, announce, CONF.outfitter.cleaning_workers)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _exit(1 if CONF.once else 0))
    if CONF.once:
        ended = work.run_once()
        for device in ended:
            print(device.address, device.state, device.reason or '')
        return all(x.is_available for x in ended)
    LOG.info('Watching the ledger in %s.', service.keeper.ledger.folder)
    work.run(CONF.outfitter.device_poll_interval, threading.Event())
    return True


def _exit(status: int) -> NoReturn:
    """End without waiting for cleans, which may take hours and can restart."""
    sys.stdout.flush()
    os._exit(status)
