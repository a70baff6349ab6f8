"""The mode in which a request's extra specs are judged, and the judging."""

from collections.abc import Iterator, Mapping
import dataclasses
import functools

from nova.api.openstack import api_version_request
from nova.api.openstack import wsgi
import nova.conf
from oslo_log import log as logging
import webob.exc

from nova_plugin.api import versions
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import registry as registries
from nova_plugin.extra_specs import sources
from nova_plugin.extra_specs import stock
from nova_plugin.extra_specs.checks import Severity

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

MAX_SPECS = 256
#: As a mode: whatever the cloud does for a request that asks for none.
DEFAULT = 'default'

_STOCK = 'stock'


@functools.cache
def _registry(prefixes: tuple[str, ...]) -> registries.Registry:
    loaded = sources.load()
    for problem in loaded.problems:
        LOG.error('%s', problem)
    return registries.Registry(loaded.definitions, prefixes)


def registry() -> registries.Registry:
    return _registry(tuple(CONF.outfitter.extra_spec_prefixes))


@functools.cache
def stock_validators() -> stock.Validators:
    return stock.Validators()


@dataclasses.dataclass(frozen=True)
class Judge:
    #: None for stock's rules.
    mode: checks.Mode | None
    #: Whether the verdict of stock's validators counts.
    heeds_stock: bool = False

    @classmethod
    def of(cls, req: wsgi.Request, *more_modes: str) -> 'Judge':
        modes = [*checks.Mode, *more_modes]
        try:
            asked = set(req.GET.getall('validation'))
        except UnicodeDecodeError:
            asked = {''}
        if len(asked) > 1 or not asked <= set(modes):
            raise webob.exc.HTTPBadRequest(
                explanation=f"The 'validation' parameter takes exactly one of "
                f'{", ".join(modes)}.'
            )
        unasked = checks.Mode.STRICT if versions.of(req) else DEFAULT
        name = asked.pop() if asked else unasked
        if name != DEFAULT:
            return cls(checks.Mode(name))
        if CONF.outfitter.default_validation != _STOCK:
            return cls(checks.Mode(CONF.outfitter.default_validation), True)
        return cls(None, api_version_request.is_supported(req, '2.86'))

    def judge(
        self, specs: Mapping[str, str]
    ) -> Iterator[tuple[Severity, checks.Finding]]:
        for key, value in specs.items():
            found = registry().examine(key, value)
            if self.mode is None:
                yield from self._as_stock(key, value, found)
                continue
            for finding in found:
                # A default mode must not open a namespace that stock closes.
                if (
                    finding.kind is checks.Kind.UNKNOWN_KEY
                    and self.stock_refusal(key, value)
                ):
                    yield Severity.ERROR, finding
                elif severity := checks.severity(finding, self.mode):
                    yield severity, finding

    def stock_refusal(self, key: str, value: str) -> str | None:
        if not self.heeds_stock:
            return None
        return stock_validators().refusal(key, value)

    def _as_stock(
        self, key: str, value: str, found: tuple[checks.Finding, ...]
    ) -> Iterator[tuple[Severity, checks.Finding]]:
        """Refuse what stock would, and warn of the rest."""
        if any(x.kind is checks.Kind.UNSTORABLE for x in found):
            yield Severity.ERROR, found[0]
        elif refusal := self.stock_refusal(key, value):
            fix = found[0].fix if found else None
            kind = checks.Kind.BAD_VALUE
            yield Severity.ERROR, checks.Finding(kind, key, refusal, fix)
        else:
            yield from ((Severity.WARNING, x) for x in found)
