"""Versioned objects for the data that Ironic's own objects do not hold."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from ironic.common import exception
from ironic.objects import base
from ironic.objects import fields
from ironic.objects.deploy_template import DeployTemplate
from oslo_versionedobjects.base import remotable

from ironic_plugin import compat
from ironic_plugin.db import api as db
from ironic_plugin.plan import json_values
from ironic_plugin.plan import steps
from ironic_plugin.plan import usage

#: The key of a stored deploy under which it has its fields.
DATA = 'ironic_object.data'


class _StaleField(Exception):
    """Rolls back a save, one of whose fields another request has changed."""


def ordered_steps(template: DeployTemplate) -> list[dict[str, Any]]:
    """Return the steps of Ironic's template, in the order they were given."""
    rows = sorted(template.steps, key=lambda row: row.get('id') or 0)
    return [
        steps.plain({**row, 'args': json_values.truncated(row['args'])})
        for row in rows
    ]


@base.IronicObjectRegistry.register
class OutfitterTemplate(base.IronicObject):
    """A deploy template with its aliases, and with its steps in order.

    Its methods are remotable, for an API that has no database of its own.
    """

    # Version 1.1: description, descriptions_of(), destroy(), save(expected),
    #              password_names()
    VERSION = '1.1'

    fields = {
        'uuid': fields.UUIDField(),
        'name': fields.StringField(),
        'extra': fields.FlexibleDictField(nullable=True),
        'steps': fields.ListOfFlexibleDictsField(),
        'aliases': fields.ListOfStringsField(),
        'description': fields.StringField(nullable=True),
    }

    @classmethod
    @compat.remotable_on_class
    def aliases_of(
        cls, context: Any, template_ids: list[int]
    ) -> list[list[str]]:
        found = db.aliases_of(template_ids)
        return [found[template_id] for template_id in template_ids]

    @classmethod
    @compat.remotable_on_class
    def descriptions_of(
        cls, context: Any, template_ids: list[int]
    ) -> list[str | None]:
        return list(map(db.descriptions_of(template_ids).get, template_ids))

    @classmethod
    @compat.remotable_on_class
    def names_with_alias(cls, context: Any, traits: list[str]) -> list[str]:
        return db.names_with_alias(traits)

    @classmethod
    @compat.remotable_on_class
    def password_names(cls, context: Any, node_uuid: str | None) -> list[str]:
        return db.password_names(node_uuid)

    @remotable
    @db.retry_if_busy
    def create(self, context: Any = None) -> None:
        template = DeployTemplate(
            self._context,
            uuid=self.uuid,
            name=self.name,
            extra=self.extra,
            steps=[],
        )
        with db.transaction():
            template.create()
            self._write_rows(template.id)

    @remotable
    @db.retry_if_busy
    def save(
        self, context: Any = None, expected: Mapping[str, Any] | None = None
    ) -> str | None:
        """Store the fields that are set, and leave the others.

        :param expected: The stored values from which the new ones were made.
        :returns: The name of one of those fields that has changed since, in
            which case nothing is stored. It is not raised, because RPC could
            not tell that exception from the Conflict below.
        :raises Conflict: if a node's trait would no longer lead to the
            template.
        """
        template_id = DeployTemplate.get_by_uuid(self._context, self.uuid).id
        try:
            with db.transaction():
                self._update(self._locked(template_id), expected or {})
        except _StaleField as exc:
            return str(exc)
        return None

    @remotable
    @db.retry_if_busy
    def destroy(self, context: Any = None) -> None:
        """:raises Conflict: if a node's trait leads to the template."""
        template_id = DeployTemplate.get_by_uuid(self._context, self.uuid).id
        with db.transaction():
            template = self._locked(template_id)
            before = values_of(self._context, template)
            _check_unused(self._context, _traits_of(before), None)
            template.destroy()

    def _update(
        self, template: DeployTemplate, expected: Mapping[str, Any]
    ) -> None:
        before = values_of(self._context, template)
        for name, value in expected.items():
            if json_values.differ(value, before[name]):
                raise _StaleField(name)
        after = {
            name: getattr(self, name) if self.obj_attr_is_set(name) else value
            for name, value in before.items()
        }
        _check_unused(self._context, _traits_of(before), _traits_of(after))
        for name in ('name', 'extra'):
            if self.obj_attr_is_set(name):
                template[name] = after[name]
        template.save()
        self._write_rows(template.id)

    def _locked(self, template_id: int) -> Any:
        # This has to come first in its transaction, because in MySQL every
        # read sees the rows as they were at the transaction's first read.
        if not db.touch(template_id):
            raise exception.DeployTemplateNotFound(template=self.uuid)
        return DeployTemplate.get_by_uuid(self._context, self.uuid)

    def _write_rows(self, template_id: int) -> None:
        if self.obj_attr_is_set('steps'):
            db.replace_steps(template_id, self.steps)
        if self.obj_attr_is_set('aliases'):
            db.replace_aliases(template_id, self.aliases)
        if self.obj_attr_is_set('description'):
            db.replace_description(template_id, self.description)


def values_of(context: Any, template: Any) -> dict[str, Any]:
    """Return every field of Ironic's template that a client can change."""
    (aliases,) = OutfitterTemplate.aliases_of(context, [template.id])
    (description,) = OutfitterTemplate.descriptions_of(context, [template.id])
    return {
        'name': template.name,
        'description': description,
        'extra': json_values.truncated(template.extra),
        'steps': ordered_steps(template),
        'aliases': list(aliases),
    }


def _traits_of(values: Mapping[str, Any]) -> steps.Template:
    return steps.Template(values['name'], (), sorted(values['aliases']))


def _check_unused(
    context: Any, before: steps.Template, after: steps.Template | None
) -> None:
    if before == after:
        return
    traits = [before.name, *before.aliases]
    others = [
        template
        for template in templates_for(context, traits)
        if template.name != before.name
    ]
    # Which template an alias leads to depends on the names that a node has.
    names = [template.name for template in (*others, after) if template]
    nodes = db.nodes_with([*traits, *names])
    if reason := usage.why_refused(before, after, others, nodes):
        raise exception.Conflict(reason)


def templates_for(context: Any, traits: Sequence[str]) -> list[steps.Template]:
    """Return the templates that have one of these as a name or an alias."""
    if not traits:
        return []
    aliased = OutfitterTemplate.names_with_alias(context, list(traits))
    found = DeployTemplate.list_by_names(context, [*traits, *aliased])
    aliases = OutfitterTemplate.aliases_of(
        context, [template.id for template in found]
    )
    return [
        steps.Template(
            template.name, ordered_steps(template), template_aliases
        )
        for template, template_aliases in zip(found, aliases, strict=True)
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
        #: Ironic's error. A failed deploy that has none was stopped.
        'error': fields.StringField(nullable=True),
        'traits': fields.ListOfStringsField(),
        #: Each has a name and, until the deploy ends, the steps that it had.
        #: It may have a digest of those steps.
        'templates': fields.ListOfFlexibleDictsField(),
        #: The steps that the user gave. They are kept until the deploy ends.
        'user_steps': fields.ListOfFlexibleDictsField(),
        #: The planned steps, masked, as ``origins.recorded`` makes them.
        'steps': fields.ListOfFlexibleDictsField(),
        #: The index of the last step that began, once the deploy has ended.
        'step_index': fields.IntegerField(nullable=True),
        # A record may lack the fields below, and a reader may not know them.
        #: Whether this is an adoption, which runs no step.
        'adopted': fields.BooleanField(default=False),
        #: Whether the deploy has recorded the BIOS settings that it changes.
        'has_read_bios': fields.BooleanField(default=False),
        #: The BIOS settings that the deploy puts back.
        'restored_bios': fields.FlexibleDictField(default={}),
        #: Whether its instance has been deleted, or replaced with no record.
        'is_superseded': fields.BooleanField(default=False),
    }

    #: The record as it was read, with any keys of a later release.
    _stored: Mapping[str, Any] = {}

    @classmethod
    def load(cls, context: Any, node_id: int) -> Self | None:
        record = db.get_deploy(node_id)
        if not record:
            return None
        deploy: Self = cls.obj_from_primitive(record, context)
        deploy.obj_set_defaults(
            'adopted', 'has_read_bios', 'restored_bios', 'is_superseded'
        )
        deploy._stored = record
        return deploy

    def save(self) -> None:
        self.obj_reset_changes()
        record = self.obj_to_primitive()
        data = {**self._stored.get(DATA, {}), **record[DATA]}
        db.put_deploy(self.node_id, {**self._stored, **record, DATA: data})
