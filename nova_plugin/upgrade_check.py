"""The ``outfitter-status`` checks of Nova's three features."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import os
from typing import Any

from oslo_config import cfg
from oslo_utils import strutils

from nova_plugin import compat
from nova_plugin import deployment
from nova_plugin import upstream
from nova_plugin.one_time_use.tracker import spelling
from outfitter.status.host import Host
from outfitter.status.verdict import Verdict

_ENABLE_API = (
    'In api-paste.ini, give [app:osapi_compute_app_v21] '
    '"use = egg:outfitter#compute".'
)
_ENABLE_METADATA = (
    'In api-paste.ini, give [app:metaapp] "use = egg:outfitter#metadata".'
)
_RUN_COMMAND = (
    f'Run {deployment.COMMAND} in place of {deployment.NOVA_COMMAND}.'
)
_SET_DRIVER = f'Set compute_driver = {deployment.DRIVER}.'
_LEDGER_TIMEOUT = 10
_IN_PLACEMENT = cfg.BoolOpt('pci_in_placement', default=False)


def device_tags(host: Host) -> Verdict:
    api = deployment.Api.of(host)
    computes = deployment.computes(host)
    with_our_driver = [
        compute for compute in computes if compute.has_our_driver
    ]
    with_novas_driver = [
        compute for compute in computes if compute.has_novas_driver
    ]
    verdict = Verdict(
        [upstream.API, upstream.METADATA, upstream.COMPUTE],
        api.settings,
        api.has_metadata
        or bool(with_our_driver)
        or any(
            compute.command == deployment.COMMAND
            for compute in with_novas_driver
        ),
    )
    if not verdict.is_wanted:
        if api.has_compute and deployment.option(
            api.settings, 'unique_device_tags'
        ):
            verdict.notes.append('The API still refuses duplicate tags.')
        return verdict
    if any(
        compute.command == deployment.NOVA_COMMAND
        for compute in with_our_driver
    ):
        verdict.failures.append(_RUN_COMMAND)
    for compute in with_novas_driver:
        # A controller often has compute settings but runs no compute service.
        if compute.command or not api.is_on_host:
            verdict.warnings.append(_SET_DRIVER)
        if compute.command == deployment.NOVA_COMMAND:
            verdict.warnings.append(_RUN_COMMAND)
    if api.is_on_host and not api.has_compute:
        verdict.warnings.append(_ENABLE_API)
    if api.is_on_host and not api.has_metadata:
        verdict.warnings.append(_ENABLE_METADATA)
    return verdict


def extra_spec_validation(host: Host) -> Verdict:
    api = deployment.Api.of(host)
    mode = deployment.option(api.settings, 'default_validation')
    verdict = Verdict(
        [upstream.API],
        api.settings,
        api.has_compute or (api.is_on_host and mode != 'stock'),
    )
    if verdict.is_wanted and not api.has_compute:
        verdict.warnings.append(_ENABLE_API)
    elif verdict.is_wanted and mode == 'stock':
        verdict.notes.append(
            'Most clients ask for no validation. For them, set [outfitter] '
            'default_validation = permissive.'
        )
    return verdict


def one_time_use(host: Host) -> Verdict:
    api = deployment.Api.of(host)
    verdict = Verdict(
        [upstream.API, upstream.COMPUTE, upstream.CLEANER],
        api.settings,
        is_wanted=False,
    )
    for compute in deployment.computes(host):
        specs = compute.device_specs()
        verdict.failures += _flag_typos(specs)
        if not compat.HAS_ONE_TIME_USE:
            verdict.failures += _unsupported(compute, specs)
        elif any(
            strutils.bool_from_string(spec.get(spelling.FLAG))
            for spec in specs
        ):
            verdict.is_wanted = True
            verdict.failures += _unprotected(compute)
            _check_scheduling(compute, verdict)
            _check_cleaning(host, compute, verdict)
    verdict.is_wanted |= bool(verdict.failures)
    if verdict.is_wanted and api.is_on_host and not api.has_compute:
        verdict.warnings.append(_ENABLE_API)
    if (
        api.has_compute
        and compat.HAS_ONE_TIME_USE
        and not verdict.is_wanted
        and not api.settings.get('filter_scheduler', _IN_PLACEMENT)
    ):
        verdict.notes.append(
            'If another host has such devices, set [filter_scheduler] '
            'pci_in_placement = true here.'
        )
    if api.has_compute and compat.HAS_ONE_TIME_USE:
        _check_audit_trail(api, verdict)
    return verdict


def _check_audit_trail(api: deployment.Api, verdict: Verdict) -> None:
    url = api.settings.get('api_database', cfg.StrOpt('connection'))
    if not (url and upstream.API.installed):
        return
    # A host without Nova may not have these packages.
    import sqlalchemy as sa

    from nova_plugin.one_time_use.audit import schema

    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        # Connecting to a missing SQLite file would create it.
        if engine.name == 'sqlite':
            os.stat(engine.url.database or '')
        schema.check(engine)
    except schema.SchemaError as exc:
        # The API's host cannot see whether a compute host has such devices.
        may_have_devices = verdict.is_wanted or api.settings.get(
            'filter_scheduler', _IN_PLACEMENT
        )
        found = verdict.warnings if may_have_devices else verdict.notes
        found.append(str(exc))
    except (ImportError, OSError, ValueError, sa.exc.SQLAlchemyError) as exc:
        # The text of an error in the URL could have its password.
        cause = getattr(exc, 'orig', None) or type(exc).__name__
        verdict.notes.append(
            f'The tables of the audit trail were not checked, as '
            f'[api_database] connection fails: {cause}.'
        )


def _unsupported(
    compute: deployment.Compute, specs: Sequence[Mapping[str, Any]]
) -> Iterator[str]:
    # A host without Nova may not have what these need.
    from nova_plugin.one_time_use.store import ledger
    from nova_plugin.one_time_use.tracker import unsupported

    host_ledger = ledger.Ledger(
        deployment.option(compute.settings, 'device_ledger_path'),
        compute.host_name,
        timeout=_LEDGER_TIMEOUT,
    )
    return unsupported.problems(specs, host_ledger)


def _flag_typos(specs: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    flag = spelling.FLAG
    for spec in specs:
        for key in filter(spelling.is_near_miss, spec):
            yield f'In [pci] device_spec, write {flag} in place of {key!r}.'
        if not strutils.is_valid_boolstr(spec.get(flag, False)):
            yield f'In [pci] device_spec, make {flag} true or false.'


def _unprotected(compute: deployment.Compute) -> Iterator[str]:
    runs_without_outfitter = compute.command == deployment.NOVA_COMMAND
    if runs_without_outfitter or (
        compute.has_novas_driver and not compute.command
    ):
        yield (
            f'Plain nova-compute can reissue a dirty device that is flagged '
            f'{spelling.FLAG}. {_RUN_COMMAND}'
        )
    if compute.has_novas_driver:
        yield _SET_DRIVER
    report_option = cfg.BoolOpt('report_in_placement', default=False)
    if not compute.settings.get('pci', report_option):
        yield 'Set [pci] report_in_placement = true.'


def _check_scheduling(compute: deployment.Compute, verdict: Verdict) -> None:
    if not compute.settings.get('filter_scheduler', _IN_PLACEMENT):
        verdict.doubts.append(
            'Set [filter_scheduler] pci_in_placement = true in the API, the '
            'conductor and the scheduler, which otherwise counts dirty '
            'devices as free. Set it here too, to clear this warning.'
        )
    if not (
        compute.command or compute.has_our_driver or compute.has_novas_driver
    ):
        verdict.notes.append(
            f'The service is not running. Start it as {deployment.COMMAND}.'
        )


def _check_cleaning(
    host: Host, compute: deployment.Compute, verdict: Verdict
) -> None:
    profiles = deployment.option(compute.settings, 'cleaning_profiles')
    for section in (f'outfitter_cleaning_{name}' for name in profiles):
        if not compute.settings.get(section, cfg.ListOpt('cleaners')):
            verdict.failures.append(f'Set [{section}] cleaners.')
    if not profiles:
        verdict.notes.append(
            '[outfitter] cleaning_profiles is empty, so you must clean each '
            'device yourself.'
        )
    elif compute.command == deployment.COMMAND and not deployment.has_cleaner(
        host, compute
    ):
        verdict.warnings.append('Start outfitter-device-cleaner.')
