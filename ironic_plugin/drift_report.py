"""Finding the drift of active nodes, from the database alone."""

from collections.abc import Collection, Mapping
from typing import Any

from ironic.objects import base
from ironic.objects.deploy_template import DeployTemplate

from ironic_plugin import compat
from ironic_plugin import objects
from ironic_plugin.db import api as db
from ironic_plugin.plan import drift


class OutfitterDrift(base.IronicObject):
    """Its method is remotable, for an API that has no database of its own."""

    VERSION = '1.0'

    @classmethod
    @compat.remotable_on_class
    def page(
        cls, context: Any, project: str | None, marker: str | None, limit: int
    ) -> dict[str, Any]:
        """Return the drift of some nodes, and the last one if more follow."""
        nodes = db.active_deploys(project, marker, limit + 1)
        deploys = {
            node_id: record[objects.DATA]
            for node_id, _, _, record in nodes[:limit]
            if _is_of_the_instance(record[objects.DATA])
        }
        values = {
            node_id: drift.values_set_by(deploy['steps'])
            for node_id, deploy in deploys.items()
        }
        readings = db.bios_readings(
            list(values), set().union(*values.values())
        )
        editions = _editions(
            context,
            {
                template['name']
                for deploy in deploys.values()
                for template in deploy['templates']
            },
        )
        found = [
            {'node': uuid, 'node_name': name, **change}
            for node_id, uuid, name, _ in nodes
            if (deploy := deploys.get(node_id))
            for change in (
                *drift.of_bios(values[node_id], readings[node_id]),
                *drift.of_templates(deploy, editions),
            )
        ]
        last = nodes[limit - 1][1] if len(nodes) > limit else None
        return {'drift': found, 'last': last}


def _is_of_the_instance(deploy: Mapping[str, Any]) -> bool:
    """Say whether an active node's record is that of its present instance."""
    return deploy['result'] != 'failed' and not deploy.get('is_superseded')


def _editions(
    context: Any, names: Collection[str]
) -> dict[str, drift.Edition]:
    if not names:
        return {}
    # A template that has been renamed keeps its old name as an alias.
    templates = DeployTemplate.list_by_names(
        context, [*names, *db.names_with_alias(names)]
    )
    aliases = db.aliases_of([template.id for template in templates])
    by_alias: dict[str, drift.Edition] = {}
    by_name = {}
    for template in templates:
        steps = objects.ordered_steps(template)
        edition = by_name[template.name] = drift.Edition(
            steps,
            drift.digest(steps),
            db.as_text(template.updated_at or template.created_at),
        )
        by_alias |= dict.fromkeys(aliases[template.id], edition)
    return by_alias | by_name
