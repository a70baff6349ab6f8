"""What ``outfitter-status`` says of Nova's three features."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from oslo_config import cfg
from oslo_utils import strutils

from nova_plugin import deployment
from nova_plugin import upstream
from nova_plugin.one_time_use import spelling
from outfitter.status import host as hosts
from outfitter.status.verdict import Verdict

_ENABLE_API = (
    'In api-paste.ini, give [app:osapi_compute_app_v21] '
    '"use = egg:outfitter#compute".'
)
_ENABLE_METADATA = (
    'In api-paste.ini, give [app:metaapp] "use = egg:outfitter#metadata".'
)
_RUN_COMMAND = (
    f'Run {deployment.COMMAND} in place of {deployment.STOCK_COMMAND}.'
)
_SET_DRIVER = f'Set compute_driver = {deployment.DRIVER}.'
_IN_PLACEMENT = cfg.BoolOpt('pci_in_placement', default=False)


def device_tags(host: hosts.Host) -> Verdict:
    api = deployment.Api.of(host)
    computes = deployment.computes(host)
    ours = [x for x in computes if x.has_our_driver]
    stock = [x for x in computes if x.has_stock_driver]
    verdict = Verdict(
        upstream.COMPUTE,
        api.has_metadata
        or bool(ours)
        or any(x.command == deployment.COMMAND for x in stock),
    )
    if not verdict.is_wanted:
        if api.has_compute:
            verdict.notes.append('But the API refuses duplicate tags.')
        return verdict
    if any(x.command == deployment.STOCK_COMMAND for x in ours):
        verdict.failures.append(_RUN_COMMAND)
    for compute in stock:
        # A controller often has the settings of a compute service, and none.
        if compute.command or not api.is_here:
            verdict.warnings.append(_SET_DRIVER)
        if compute.command == deployment.STOCK_COMMAND:
            verdict.warnings.append(_RUN_COMMAND)
    if api.is_here and not api.has_compute:
        verdict.warnings.append(_ENABLE_API)
    if api.is_here and not api.has_metadata:
        verdict.warnings.append(_ENABLE_METADATA)
    return verdict


def extra_spec_validation(host: hosts.Host) -> Verdict:
    api = deployment.Api.of(host)
    mode = deployment.option(api.settings, 'default_validation')
    verdict = Verdict(
        upstream.API, api.has_compute or (api.is_here and mode != 'stock')
    )
    if verdict.is_wanted and not api.has_compute:
        verdict.warnings.append(_ENABLE_API)
    elif verdict.is_wanted and mode == 'stock':
        verdict.notes.append(
            'Most clients ask for no validation. For them, set [outfitter] '
            'default_validation = permissive.'
        )
    return verdict


def one_time_use(host: hosts.Host) -> Verdict:
    api = deployment.Api.of(host)
    verdict = Verdict(upstream.COMPUTE, is_wanted=False)
    for compute in deployment.computes(host):
        specs = compute.device_specs()
        verdict.failures += _slips(specs)
        if any(strutils.bool_from_string(x.get(spelling.FLAG)) for x in specs):
            verdict.is_wanted = True
            verdict.failures += _unprotected(compute)
            _check_scheduling(compute, verdict)
            _check_cleaning(host, compute, verdict)
    verdict.is_wanted |= bool(verdict.failures)
    if verdict.is_wanted and api.is_here and not api.has_compute:
        verdict.warnings.append(_ENABLE_API)
    if (
        api.has_compute
        and not verdict.is_wanted
        and not api.settings.get('filter_scheduler', _IN_PLACEMENT)
    ):
        verdict.notes.append(
            'If another host has such devices, set [filter_scheduler] '
            'pci_in_placement = true here.'
        )
    return verdict


def _slips(specs: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    flag = spelling.FLAG
    for spec in specs:
        for key in filter(spelling.is_near_miss, spec):
            yield f'In [pci] device_spec, write {flag} for {key}.'
        if not strutils.is_valid_boolstr(spec.get(flag, False)):
            yield f'In [pci] device_spec, make {flag} true or false.'


def _unprotected(compute: deployment.Compute) -> Iterator[str]:
    is_plain = compute.command == deployment.STOCK_COMMAND
    if is_plain or (compute.has_stock_driver and not compute.command):
        yield (
            f'Plain nova-compute can reissue a dirty device that is flagged '
            f'{spelling.FLAG}. {_RUN_COMMAND}'
        )
    if compute.has_stock_driver:
        yield _SET_DRIVER
    reports = cfg.BoolOpt('report_in_placement', default=False)
    if not compute.settings.get('pci', reports):
        yield 'Set [pci] report_in_placement = true.'


def _check_scheduling(compute: deployment.Compute, verdict: Verdict) -> None:
    if not compute.settings.get('filter_scheduler', _IN_PLACEMENT):
        verdict.warnings.append(
            'Set [filter_scheduler] pci_in_placement = true in the API, the '
            'conductor and the scheduler, which otherwise counts dirty '
            'devices as free. Set it here too, to end this warning.'
        )
    if not (
        compute.command or compute.has_our_driver or compute.has_stock_driver
    ):
        verdict.notes.append(
            f'The service is not running. Start it as {deployment.COMMAND}.'
        )


def _check_cleaning(
    host: hosts.Host, compute: deployment.Compute, verdict: Verdict
) -> None:
    profiles = deployment.option(compute.settings, 'cleaning_profiles')
    for section in (f'outfitter_cleaning_{x}' for x in profiles):
        if not compute.settings.get(section, cfg.ListOpt('cleaners')):
            verdict.failures.append(f'Set [{section}] cleaners.')
    if not profiles:
        verdict.notes.append(
            'With no [outfitter] cleaning_profiles, you clean each device.'
        )
    elif compute.command == deployment.COMMAND and not deployment.has_cleaner(
        host
    ):
        verdict.warnings.append('Start outfitter-device-cleaner.')
