"""openstacksdk resources for bare metal, for the commands and any program."""

from collections.abc import Iterator, Sequence
from typing import Any, Self
from urllib import parse

from keystoneauth1 import adapter
from openstack import resource
from openstack.baremetal.v1 import deploy_templates

from osc_plugin import base

VERSION = '1.4'

#: The version that added ``description`` and ``adopted``.
DESCRIPTION_VERSION = '1.5'
DRIFT_VERSION = '1.5'

# The version of Ironic's own API that added deploy templates.
_IRONIC_VERSION = '1.55'


def _send(
    session: adapter.Adapter,
    method: str,
    path: str,
    name: str | None,
    version: str = VERSION,
    **options: Any,
) -> Any:
    return base.send(
        session,
        path if name is None else f'{path}/{parse.quote(name, safe="")}',
        method,
        version=version,
        microversion=_IRONIC_VERSION,
        **options,
    ).json()


class DeployTemplate(base.Resource, deploy_templates.DeployTemplate):
    """A deploy template, with its aliases. Secrets in its steps are masked."""

    VERSION = VERSION

    base_path = '/deploy-templates'
    resources_key = 'deploy-templates'
    # This route always lists every field, so it has no detail or fields.
    _query_mapping = resource.QueryParameters('sort_key', 'sort_dir')

    # openstacksdk looks for the alternate ID in the class itself only.
    id = resource.Body('uuid', alternate_id=True)
    #: Needs Outfitter API 1.5.
    description = resource.Body('description')
    #: The traits, besides its name, that request it.
    aliases = resource.Body('aliases', type=list)

    @classmethod
    def add(cls, session: adapter.Adapter, **fields: Any) -> Self:
        """Create a template with all of its fields, or not at all."""
        version = DESCRIPTION_VERSION if 'description' in fields else VERSION
        return cls.existing(
            **_send(session, 'POST', cls.base_path, None, version, json=fields)
        )

    @classmethod
    def of(cls, session: adapter.Adapter, name_or_id: str) -> Self:
        """Return the template that has this name or UUID."""
        return cls.existing(**_send(session, 'GET', cls.base_path, name_or_id))

    def set_aliases(
        self, session: adapter.Adapter, aliases: Sequence[str]
    ) -> Self:
        """Replace all of the template's aliases."""
        change = {'op': 'replace', 'path': '/aliases', 'value': [*aliases]}
        return self._change(session, [change])

    def add_aliases(
        self, session: adapter.Adapter, aliases: Sequence[str]
    ) -> Self:
        """Add aliases, and keep any that another client has just added."""
        changes = [
            {'op': 'add', 'path': '/aliases/-', 'value': alias}
            for alias in aliases
        ]
        return self._change(session, changes)

    def set_description(
        self, session: adapter.Adapter, description: str | None
    ) -> Self:
        """Set the description, or with None remove it."""
        change = {'op': 'add', 'path': '/description', 'value': description}
        return self._change(session, [change], DESCRIPTION_VERSION)

    def _change(
        self,
        session: adapter.Adapter,
        changes: Sequence[object],
        version: str = VERSION,
    ) -> Self:
        response = base.send(
            session,
            self._prepare_request().url,
            'PATCH',
            version=version,
            microversion=_IRONIC_VERSION,
            json=changes,
        )
        self._translate_response(response)
        return self


class DeployPlan(base.Resource):
    """The steps that a node would run, or that it last ran."""

    VERSION = VERSION

    base_path = '/deploy-plans'

    node_id = resource.Body('node')
    #: The traits that are requested.
    traits = resource.Body('traits', type=list)
    #: The names of the templates that those traits request.
    templates = resource.Body('templates', type=list)
    #: In order, each with its ``source``, ``verified`` and ``note``.
    steps = resource.Body('steps', type=list)
    #: Why the deploy would be refused. Empty if it would be accepted.
    problems = resource.Body('problems', type=list)
    #: What is unchecked or likely to fail. A trial has them from API 1.5.
    warnings = resource.Body('warnings', type=list)
    #: Of a real deploy: ``running``, ``succeeded`` or ``failed``.
    result = resource.Body('result')
    error = resource.Body('error')
    #: Whether the node was adopted, not deployed. Needs Outfitter API 1.5.
    adopted = resource.Body('adopted', type=bool)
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


class DeployDrift(base.Resource):
    """One way in which an active node differs from what was deployed."""

    VERSION = DRIFT_VERSION

    base_path = '/deploy-drift'

    node_id = resource.Body('node')
    node_name = resource.Body('node_name')
    #: ``bios`` or ``template``.
    kind = resource.Body('kind')
    #: The name of the BIOS setting or of the template.
    name = resource.Body('name')
    #: The value that the deploy gave the setting.
    deployed = resource.Body('deployed')
    #: The setting's value in Ironic's cache, or ``edited`` or ``deleted``.
    current = resource.Body('current')
    #: When Ironic read that value, or when the template was last updated.
    time = resource.Body('time')

    @classmethod
    def of_all_nodes(cls, session: adapter.Adapter) -> Iterator[Self]:
        """Yield the drift of every active node that the user can list."""
        params: dict[str, Any] = {}
        while True:
            # A page may be empty, where openstacksdk's list() would stop.
            page = _send(
                session, 'GET', cls.base_path, None, cls.VERSION, params=params
            )
            yield from (cls.existing(**item) for item in page['drift'])
            if 'next' not in page:
                return
            params = parse.parse_qs(parse.urlsplit(page['next']).query)
