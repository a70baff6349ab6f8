"""openstacksdk calls for extra specs, for the commands and for any program."""

from collections.abc import Iterable, Iterator, Mapping
import dataclasses
from typing import Any, Self
from urllib import parse

from keystoneauth1 import adapter
from openstack import resource

from osc_plugin import base
from osc_plugin import flavor_batches

VERSION = '1.3'
#: The version that checks with an image, and says what is unbootable.
DETAILS_VERSION = '1.5'
MODES = ('strict', 'permissive', 'off')
#: As the mode of a check: what a write that asks for no mode would get.
DEFAULT = 'default'


def is_offered(session: adapter.Adapter) -> bool:
    """Say whether a compute proxy has the calls of this module."""
    return base.is_offered(session, VERSION)


def sizes_of(flavor: Any) -> dict[str, int]:
    """Return what a check needs of a flavor, besides its extra specs."""
    names = ('vcpus', 'ram', 'disk', 'ephemeral', 'swap')
    return {name: int(getattr(flavor, name) or 0) for name in names}


class ExtraSpec(base.Resource):
    """The definition of an extra spec."""

    VERSION = VERSION

    base_path = '/extra-specs'
    resource_key = 'extra_spec'
    resources_key = 'extra_specs'
    allow_list = True

    #: The key, in which a name in braces stands for a parameter.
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
    def of(cls, session: adapter.Adapter, key: str) -> Self:
        """Return the definition that has this name, or covers this key."""
        response = cls._get_session(session).get(
            f'{cls.base_path}/{parse.quote(key, safe=":")}'
        )
        return cls.existing(**response.json()[cls.resource_key])


@dataclasses.dataclass(frozen=True)
class Finding:
    """A problem with one of a flavor's extra specs, and how to fix it."""

    #: For a combination, its keys, separated by commas.
    key: str
    #: ``error``, which refuses a write, ``warning`` or ``advice``.
    severity: str
    problem: str
    fix: str | None
    #: Whether this is advice on a flavor that no host could ever start. It is
    #: always False before Outfitter API 1.5.
    unbootable: bool = False

    def __str__(self) -> str:
        return ' '.join(filter(None, [f'{self.key}:', self.problem, self.fix]))


_TOO_LARGE = Finding(
    'extra_specs',
    'advice',
    "Nova's own specs are too many for one request, and so were each checked "
    'alone.',
    None,
)


def check_flavors(
    session: adapter.Adapter,
    flavors: Iterable[Mapping[str, Any]],
    validation: str = 'strict',
    image_id: str | None = None,
) -> Iterator[list[Finding]]:
    """Yield the findings of each flavor in turn, and store nothing.

    :param flavors: Each has ``extra_specs``. With ``vcpus`` and ``ram`` it is
        checked whole, and can have ``disk``, ``ephemeral`` and ``swap``. A
        size or a value of None is one that is not known.
    :param validation: A mode, or :data:`DEFAULT`.
    :param image_id: The image to check them with. This, and a value of None,
        need Outfitter API 1.5.
    """
    image = {'image_id': image_id} if image_id else {}
    findings: list[Finding] = []
    for batch in flavor_batches.of(flavors):
        response = base.send(
            session,
            '/flavor-checks',
            'POST',
            version=DETAILS_VERSION if image else VERSION,
            params={'validation': validation},
            json={'flavors': [part.body for part in batch], **image},
        )
        for part, result in zip(
            batch, response.json()['flavors'], strict=True
        ):
            findings += [
                Finding(
                    *(found['key'], found['severity']),
                    *(found['problem'], found['fix']),
                    found.get('unbootable', False),
                )
                for found in result['findings']
            ]
            if part.is_unchecked_whole:
                findings.append(_TOO_LARGE)
            if part.is_last:
                yield findings
                findings = []
