"""openstacksdk calls for extra specs, for the commands and for any program."""

from collections.abc import Generator, Iterable, Iterator, Mapping
import dataclasses
import json
from typing import Any, Self
from urllib import parse

from keystoneauth1 import adapter
from openstack import exceptions
from openstack import resource

from osc_plugin import resources

VERSION = '1.3'
MODES = ('strict', 'permissive', 'off')
#: As the mode of a check: what a write that asks for no mode would get.
DEFAULT = 'default'

_HEADERS = {resources.HEADER: VERSION}
# The API takes so many flavors at once, and by default 112 KiB.
_BATCH = 100
_BATCH_BYTES = 100_000


def is_offered(session: adapter.Adapter) -> bool:
    """Say whether a compute proxy has the calls of this module."""
    return resources.is_offered(session, VERSION)


def sizes_of(flavor: Any) -> dict[str, int]:
    """Return what a check needs of a flavor, besides its extra specs."""
    names = ('vcpus', 'ram', 'disk', 'ephemeral', 'swap')
    return {x: int(getattr(flavor, x) or 0) for x in names}


class ExtraSpec(resource.Resource):
    """The definition of an extra spec."""

    base_path = '/extra-specs'
    resource_key = 'extra_spec'
    resources_key = 'extra_specs'
    allow_list = True

    #: The key, in which ``{x}`` stands for a parameter.
    name = resource.Body('name', alternate_id=True)
    description = resource.Body('description')
    #: Each has a ``name``, a ``pattern`` and a ``description``.
    parameters = resource.Body('parameters', type=list)
    #: A JSON Schema, whose ``description`` has the whole rule.
    value = resource.Body('value', type=dict)
    #: ``supported`` or ``deprecated``.
    status = resource.Body('status')
    #: What to use in place of a deprecated key.
    replacement = resource.Body('replacement')
    #: The virt drivers that act on it.
    drivers = resource.Body('drivers', type=list)
    #: The other extra specs that it needs.
    requires = resource.Body('requires', type=list)
    #: ``nova``, ``outfitter``, or the name of an operator's entry point.
    source = resource.Body('source')

    @classmethod
    def list(
        cls, session: adapter.Adapter, *args: Any, **params: Any
    ) -> Generator[Self, None, None]:
        """Yield every definition."""
        headers = {**_HEADERS, **(params.pop('headers', None) or {})}
        return super().list(session, *args, headers=headers, **params)

    @classmethod
    def of(cls, session: adapter.Adapter, key: str) -> Self:
        """Return the definition that has this name, or covers this key."""
        response = session.get(
            f'{cls.base_path}/{parse.quote(key, safe=":")}',
            headers=dict(_HEADERS),
        )
        exceptions.raise_from_response(response)
        return cls.existing(**response.json()[cls.resource_key])


@dataclasses.dataclass(frozen=True)
class Finding:
    #: For a combination, its keys, separated by commas.
    key: str
    #: ``error``, which refuses a write, ``warning`` or ``advice``.
    severity: str
    problem: str
    fix: str | None

    def __str__(self) -> str:
        return ' '.join(filter(None, [f'{self.key}:', self.problem, self.fix]))


def check_flavors(
    session: adapter.Adapter,
    flavors: Iterable[Mapping[str, Any]],
    validation: str = 'strict',
) -> Iterator[list[Finding]]:
    """Yield the findings of each flavor in turn, and store nothing.

    :param flavors: Each has ``extra_specs``. With ``vcpus`` and ``ram`` it is
        checked whole, and can have ``disk``, ``ephemeral`` and ``swap``.
    :param validation: A mode, or :data:`DEFAULT`.
    """
    for batch in _batches(flavors):
        response = session.post(
            '/flavor-checks',
            params={'validation': validation},
            json={'flavors': batch},
            headers=dict(_HEADERS),
        )
        exceptions.raise_from_response(response)
        for result in response.json()['flavors']:
            yield [
                Finding(x['key'], x['severity'], x['problem'], x['fix'])
                for x in result['findings']
            ]


def _batches(
    flavors: Iterable[Mapping[str, Any]],
) -> Iterator[list[Mapping[str, Any]]]:
    batch: list[Mapping[str, Any]] = []
    total = 0
    for flavor in flavors:
        size = len(json.dumps(flavor))
        if batch and (len(batch) == _BATCH or total + size > _BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(flavor)
        total += size
    if batch:
        yield batch
