"""Versioned objects for what stock's have no room for."""

from collections.abc import Sequence
from typing import Any, Self

from ironic.common import exception
from ironic.objects import base
from ironic.objects import deploy_template
from ironic.objects import fields
from oslo_db import api as oslo_db_api
from oslo_versionedobjects import base as versioned

from ironic_plugin import steps
from ironic_plugin.db import api as db

_Stock = deploy_template.DeployTemplate


def ordered_steps(template: Any) -> list[dict[str, Any]]:
    """Return a stock template's steps, in the order that they were given."""
    rows = sorted(template.steps, key=lambda x: x.get('id') or 0)
    return list(map(steps.plain, rows))


@base.IronicObjectRegistry.register
class OutfitterTemplate(base.IronicObject):
    """A deploy template with its aliases, and with its steps in order.

    Its methods are remotable, for an API that has no database of its own.
    """

    VERSION = '1.0'

    fields = {
        'uuid': fields.UUIDField(),
        'name': fields.StringField(),
        'extra': fields.FlexibleDictField(nullable=True),
        'steps': fields.ListOfFlexibleDictsField(),
        'aliases': fields.ListOfStringsField(),
    }

    @classmethod
    @versioned.remotable
    def aliases_of(
        cls, context: Any, template_ids: list[int]
    ) -> list[list[str]]:
        found = db.aliases_of(template_ids)
        return [found[x] for x in template_ids]

    @classmethod
    @versioned.remotable
    def names_with_alias(cls, context: Any, traits: list[str]) -> list[str]:
        return db.names_with_alias(traits)

    @versioned.remotable
    @oslo_db_api.retry_on_deadlock
    def create(self, context: Any = None) -> None:
        stock = _Stock(
            self._context,
            uuid=self.uuid,
            name=self.name,
            extra=self.extra,
            steps=[],
        )
        with db.transaction():
            stock.create()
            db.replace_steps(stock.id, self.steps)
            db.replace_aliases(stock.id, self.aliases)

    @versioned.remotable
    @oslo_db_api.retry_on_deadlock
    def save(self, context: Any = None) -> None:
        """Store the fields that are set, and leave the others."""
        stock = _Stock.get_by_uuid(self._context, self.uuid)
        with db.transaction():
            if not db.touch(stock.id):
                raise exception.DeployTemplateNotFound(template=self.uuid)
            for name in ('name', 'extra'):
                if self.obj_attr_is_set(name):
                    stock[name] = getattr(self, name)
            stock.save()
            if self.obj_attr_is_set('steps'):
                db.replace_steps(stock.id, self.steps)
            if self.obj_attr_is_set('aliases'):
                db.replace_aliases(stock.id, self.aliases)


def templates_for(context: Any, traits: Sequence[str]) -> list[steps.Template]:
    """Return the templates that have one of these as a name or an alias."""
    if not traits:
        return []
    aliased = OutfitterTemplate.names_with_alias(context, list(traits))
    found = _Stock.list_by_names(context, [*traits, *aliased])
    aliases = OutfitterTemplate.aliases_of(context, [x.id for x in found])
    return [
        steps.Template(x.name, ordered_steps(x), theirs)
        for x, theirs in zip(found, aliases, strict=True)
    ]


@base.IronicObjectRegistry.register
class OutfitterDeploy(base.IronicObject):
    """A node's latest deploy. Only conductors read and write it."""

    VERSION = '1.0'

    fields = {
        'node_id': fields.IntegerField(),
        'uuid': fields.UUIDField(),
        'started_at': fields.StringField(),
        'finished_at': fields.StringField(nullable=True),
        #: ``running``, ``succeeded`` or ``failed``.
        'result': fields.StringField(),
        'error': fields.StringField(nullable=True),
        'traits': fields.ListOfStringsField(),
        #: Each has a name and, until the deploy ends, the steps that it had.
        'templates': fields.ListOfFlexibleDictsField(),
        #: Kept until the deploy ends.
        'user_steps': fields.ListOfFlexibleDictsField(),
        #: The plan as it is shown, and so with no secret.
        'steps': fields.ListOfFlexibleDictsField(),
        #: Which of them was the last to begin, once the deploy has ended.
        'step_index': fields.IntegerField(nullable=True),
    }

    @classmethod
    def of(cls, context: Any, node_id: int) -> Self | None:
        record = db.get_deploy(node_id)
        found: Self | None = record and cls.obj_from_primitive(record, context)
        return found

    def save(self) -> None:
        self.obj_reset_changes()
        db.put_deploy(self.node_id, self.obj_to_primitive())
