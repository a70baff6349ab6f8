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
from nova_plugin.one_time_use.cleaning import loop
from nova_plugin.one_time_use.cleaning import metrics
from nova_plugin.one_time_use.cleaning import notifications
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.cleaning.service import CleaningService
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store import placement
from nova_plugin.one_time_use.store import presence
from outfitter.upstream import UnsupportedService

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

# How often --once reconnects to the message queue before it gives up.
_RECONNECTS = 2

_ARGUMENTS = [
    cfg.BoolOpt(
        'once',
        default=False,
        help=(
            'Check the idle drives and clean what is dirty now, then exit: '
            'with 1 if one of the dirty devices is neither available nor '
            'retired yet.'
        ),
    ),
    cfg.BoolOpt(
        'dry-run',
        default=False,
        help='Say what would be done for each device, change nothing, exit.',
    ),
]


class _LazyReportClient:
    """Nova's report client, created when it is first used.

    Creating it calls Keystone, whose outage must not stop the cleaner's start.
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
        UnsupportedService,
        metrics.CannotListen,
        privileged.Gone,
        profiles.BadProfile,
        *device_store.FAULTS,
    ) as exc:
        print(exc, file=sys.stderr)
        _exit(1)
    except Exception:
        LOG.exception('The cleaner has failed.')
        _exit(1)


def _start() -> CleaningService:
    options = CONF.outfitter
    cleaning_profiles = profiles.load(CONF)
    if os.geteuid():
        sys.exit(
            'Start this as root. All but its privileged process then runs as '
            'the owner of the ledger.'
        )
    host_ledger = ledger.Ledger(options.device_ledger_path, CONF.host)
    if (CONF.once or CONF.dry_run) and not host_ledger.exists():
        sys.exit(
            f'There is no ledger in {host_ledger.folder}. Give the '
            f'configuration of an outfitter-nova-compute that has '
            f'one_time_use devices.'
        )
    privileged.configure(
        privileged.Setup(CONF.host, host_ledger, cleaning_profiles)
    )
    privileged.start(options.cleaning_workers)
    _become_owner(host_ledger.folder)
    logging.setup(CONF, 'nova')
    rpc.init(CONF)
    _check(host_ledger)
    is_service = not (CONF.once or CONF.dry_run)
    measured = metrics.Metrics(host_ledger)
    # After the fork, so that no privileged program inherits the socket.
    if is_service and options.metrics_listen_port:
        measured.serve(options.metrics_listen, options.metrics_listen_port)
    return CleaningService(
        device_store.DeviceStore(
            host_ledger, placement.Placement(_LazyReportClient())
        ),
        cleaning_profiles,
        options.cleaning_attempts,
        options.cleaning_retry_delay if is_service else 0,
        on_attempt=measured.count_clean,
        check_interval=options.drive_check_interval if is_service else None,
    )


def _check(host_ledger: ledger.Ledger) -> None:
    """Raise Unreadable if the ledger is damaged. Other faults may pass."""
    try:
        if host_ledger.exists():
            host_ledger.check()
        else:
            LOG.warning('There is no ledger in %s yet.', host_ledger.folder)
    except ledger.Unreadable:
        raise
    except ledger.LedgerError as exc:
        LOG.warning('The ledger was not checked for damage: %s', exc)


def _become_owner(folder: pathlib.Path) -> None:
    """Become the compute service's user, who owns the ledger."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    owner = nearest.stat()
    try:
        user = pwd.getpwuid(owner.st_uid)
    except KeyError:
        # The user of a container may have a number and no name.
        os.setgroups([])
        os.setgid(owner.st_gid)
    else:
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
    os.setuid(owner.st_uid)


def _serve(service: CleaningService) -> bool:
    if CONF.dry_run:
        for line in service.dry_run():
            print(line)
        return True
    notify = functools.partial(
        notifications.send,
        service.store.ledger,
        CONF.host,
        retry=_RECONNECTS if CONF.once else None,
    )
    work = loop.Loop(service, notify, CONF.outfitter.cleaning_workers)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _exit(1 if CONF.once else 0))
    if CONF.once:
        service.check_idle_drives()
        results = work.run_once()
        for result in results:
            print(result.device.address, result.device.state, result.message)
        return all(result.is_finished for result in results)
    folder = service.store.ledger.folder
    LOG.info('Watching the ledger in %s.', folder)
    work.run(
        CONF.outfitter.device_poll_interval,
        threading.Event(),
        on_poll=presence.Presence(folder).hold,
    )
    return True


def _exit(status: int) -> NoReturn:
    """Exit without waiting for cleans, which take hours and are retried."""
    sys.stdout.flush()
    os._exit(status)
