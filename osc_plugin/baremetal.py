"""openstacksdk resources for bare metal, for the commands and any program."""

from collections.abc import Sequence
from typing import Any, Self
from urllib import parse

from keystoneauth1 import adapter
from openstack import exceptions
from openstack import resource

from osc_plugin import resources

VERSION = '1.4'

# The version of Ironic's own API that brought deploy templates.
_IRONIC_VERSION = '1.55'


def _send(
    session: adapter.Adapter, method: str, path: str, name: str, **options: Any
) -> Any:
    response = session.request(
        f'{path}/{parse.quote(name, safe="")}',
        method,
        microversion=_IRONIC_VERSION,
        headers={resources.HEADER: VERSION},
        **options,
    )
    exceptions.raise_from_response(response)
    return response.json()


class DeployTemplate(resource.Resource):
    """A deploy template, with its aliases."""

    base_path = '/deploy-templates'
    resources_key = 'deploy-templates'
    allow_create = True
    allow_delete = True
    allow_list = True
    _max_microversion = _IRONIC_VERSION

    id = resource.Body('uuid', alternate_id=True)
    #: The trait that enables and requests it.
    name = resource.Body('name')
    #: The other traits that lead to it.
    aliases = resource.Body('aliases', type=list)
    #: In order, with their secrets masked.
    steps = resource.Body('steps', type=list)
    extra = resource.Body('extra', type=dict)

    @classmethod
    def of(cls, session: adapter.Adapter, name_or_id: str) -> Self:
        return cls.existing(**_send(session, 'GET', cls.base_path, name_or_id))

    def set_aliases(
        self, session: adapter.Adapter, aliases: Sequence[str]
    ) -> Self:
        change = [
            {'op': 'replace', 'path': '/aliases', 'value': list(aliases)}
        ]
        body = _send(session, 'PATCH', self.base_path, self.id, json=change)
        self.aliases = body['aliases']
        return self


class DeployPlan(resource.Resource):
    """The steps that a node would run, or that it last ran."""

    base_path = '/deploy-plans'

    node_id = resource.Body('node')
    #: The traits that are requested.
    traits = resource.Body('traits', type=list)
    #: The names of the templates that they lead to.
    templates = resource.Body('templates', type=list)
    #: In order, each with its ``source``, ``verified`` and ``note``.
    steps = resource.Body('steps', type=list)
    #: Why the deploy would be refused. It would not be if this is empty.
    problems = resource.Body('problems', type=list)
    #: Of a preview: traits with no template, and templates that cannot run.
    warnings = resource.Body('warnings', type=list)
    #: Of a real deploy: ``running``, ``succeeded`` or ``failed``.
    result = resource.Body('result')
    error = resource.Body('error')
    started_at = resource.Body('started_at')
    finished_at = resource.Body('finished_at')

    @classmethod
    def preview(
        cls,
        session: adapter.Adapter,
        node: str,
        traits: Sequence[str] | None = None,
    ) -> Self:
        """Plan a deploy with these traits, or those of the node's instance."""
        joined = None if traits is None else ','.join(traits)
        return cls._get(session, node, traits=joined)

    @classmethod
    def trial(cls, session: adapter.Adapter, node: str, template: str) -> Self:
        """Plan a deploy as if a template were enabled, and requested alone."""
        return cls._get(session, node, template=template)

    @classmethod
    def latest(cls, session: adapter.Adapter, node: str) -> Self:
        """Return the latest deploy. Each of its steps has a ``status``."""
        return cls._get(session, node, last='true')

    @classmethod
    def _get(
        cls, session: adapter.Adapter, node: str, **params: str | None
    ) -> Self:
        return cls.existing(
            **_send(session, 'GET', cls.base_path, node, params=params)
        )
