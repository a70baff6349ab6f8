"""Choosing a request's validation mode, and validating extra specs in it."""

from collections.abc import Iterator, Mapping
import dataclasses
import functools
from typing import Self

from nova.api.openstack import api_version_request
from nova.api.openstack import wsgi
import nova.conf
from oslo_log import log as logging

from nova_plugin.api import faults
from nova_plugin.api import versions
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import nova_validators
from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import sources
from nova_plugin.extra_specs.checks import Severity
from outfitter import errors

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

MAX_SPECS = 256
#: As a mode, this asks for whatever ``default_validation`` is set to.
DEFAULT = 'default'

# The value of default_validation that leaves validation to upstream Nova.
_NOVA_ONLY = 'stock'


@functools.cache
def _load_registry(site_prefixes: tuple[str, ...]) -> registry.Registry:
    loaded = sources.load()
    for problem in loaded.problems:
        LOG.error('%s', problem)
    return registry.Registry(loaded.definitions, site_prefixes)


def get_registry() -> registry.Registry:
    return _load_registry(tuple(CONF.outfitter.extra_spec_prefixes))


@functools.cache
def get_nova_validators() -> nova_validators.Validators:
    return nova_validators.Validators()


@dataclasses.dataclass(frozen=True)
class Validation:
    """How the extra specs of one request are validated."""

    #: None if only upstream Nova's rules can refuse a spec.
    mode: checks.Mode | None
    #: Whether upstream Nova's validators are consulted.
    uses_nova_validators: bool = False
    # The unknown keys for which a known one has been searched.
    _searched: set[str] = dataclasses.field(default_factory=set)

    @classmethod
    def for_request(cls, req: wsgi.Request, *extra_modes: str) -> Self:
        if name := _requested_mode(req, [*checks.Mode, *extra_modes]):
            reason = f'the request has validation={name}'
        elif versions.of(req):
            name = checks.Mode.STRICT
            reason = 'the request has an Outfitter API version'
        else:
            name = DEFAULT
            reason = 'the request asks for no mode'

        if name != DEFAULT:
            LOG.debug('Extra spec validation is %s, as %s.', name, reason)
            return cls(checks.Mode(name))
        default = CONF.outfitter.default_validation
        if default != _NOVA_ONLY:
            LOG.debug(
                'Extra spec validation is %s, from default_validation, as %s.',
                default,
                reason,
            )
            return cls(checks.Mode(default), uses_nova_validators=True)
        nova_validates = api_version_request.is_supported(req, '2.86')
        LOG.debug(
            'Extra spec validation is left to Nova, from default_validation, '
            'as %s. Nova %s at compute microversion %s.',
            reason,
            'validates' if nova_validates else 'does not validate',
            req.api_version_request.get_string(),
        )
        return cls(None, nova_validates)

    def check(
        self, specs: Mapping[str, str | None]
    ) -> Iterator[tuple[Severity, checks.Finding]]:
        """Yield each finding that counts in this mode, with its severity.

        Of a spec whose value is None, only the key is checked.
        """
        for key, value in specs.items():
            results = list(self._check_one(key, value))
            if LOG.isEnabledFor(logging.DEBUG):
                _log_results(key, results)
            yield from results

    def nova_refusal(self, key: str, value: str) -> str | None:
        """Return upstream Nova's error for a spec, if Nova is consulted."""
        if not self.uses_nova_validators:
            return None
        refusal = get_nova_validators().refusal(key, value)
        if refusal:
            LOG.debug("Nova's validators refuse the extra spec %r.", key)
        return refusal

    def _examine(
        self, key: str, value: str | None
    ) -> tuple[checks.Finding, ...]:
        """Examine a spec. A request gets only so many suggestions of keys."""
        registry = get_registry()
        findings = registry.examine(key, value, suggest=False)
        if findings and len(self._searched) < MAX_SPECS:
            self._searched.add(key)
        if key in self._searched:
            return registry.examine(key, value)
        return findings

    def _check_one(
        self, key: str, value: str | None
    ) -> Iterator[tuple[Severity, checks.Finding]]:
        findings = self._examine(key, value)
        if value is None:
            for finding in findings:
                mode = self.mode or checks.Mode.PERMISSIVE
                if severity := checks.severity(finding, mode):
                    yield severity, finding
            return
        if self.mode is None:
            yield from self._rate_as_nova(key, value, findings)
            return
        for finding in findings:
            # default_validation must not allow a key that Nova would refuse.
            is_unknown = finding.kind is checks.Kind.UNKNOWN_KEY
            if is_unknown and self.nova_refusal(key, value):
                yield Severity.ERROR, finding
            elif severity := checks.severity(finding, self.mode):
                yield severity, finding

    def _rate_as_nova(
        self, key: str, value: str, findings: tuple[checks.Finding, ...]
    ) -> Iterator[tuple[Severity, checks.Finding]]:
        """Make an error of what Nova refuses, and warnings of the rest."""
        if findings and findings[0].kind is checks.Kind.UNSTORABLE:
            yield Severity.ERROR, findings[0]
        elif refusal := self.nova_refusal(key, value):
            fix = findings[0].fix if findings else None
            kind = checks.Kind.BAD_VALUE
            yield Severity.ERROR, checks.Finding(kind, key, refusal, fix)
        else:
            yield from ((Severity.WARNING, finding) for finding in findings)


def _requested_mode(req: wsgi.Request, modes: list[str]) -> str | None:
    try:
        requested = set(req.GET.getall('validation'))
    except UnicodeDecodeError:
        raise faults.Refusal(
            errors.Code.REQUEST_INVALID, 'The URL is not in UTF-8.'
        ) from None
    if len(requested) > 1 or not requested <= set(modes):
        raise faults.Refusal(
            errors.Code.VALIDATION_MODE_INVALID,
            f"The 'validation' parameter takes exactly one of "
            f'{", ".join(modes)}.',
        )
    return next(iter(requested), None)


def _log_results(
    key: str, results: list[tuple[Severity, checks.Finding]]
) -> None:
    # A site may keep anything in a value, so neither the value nor a message
    # that quotes it is logged.
    summary = ', '.join(
        f'{finding.kind.name.lower()} ({severity})'
        for severity, finding in results
    )
    LOG.debug(
        'The extra spec %r %s. Findings: %s.',
        key[: checks.MAX_LENGTH],
        get_registry().explain(key),
        summary or 'none',
    )
