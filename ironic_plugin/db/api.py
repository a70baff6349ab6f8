"""Queries of the side tables, and of Ironic's own where it has none."""

import collections
from collections.abc import Callable, Collection, Sequence
import datetime
import json
from typing import Any, cast, TypeVar

from ironic.common import states
from ironic.db.sqlalchemy import models
from oslo_db import api as oslo_db_api
from oslo_utils import timeutils
import sqlalchemy as sa

from ironic_plugin import compat
from ironic_plugin.plan import drift
from ironic_plugin.plan import steps
from ironic_plugin.plan import usage

ironic_db = compat.database_api()

_Function = TypeVar('_Function', bound=Callable[..., Any])

_REGISTRY_COLUMNS = (
    *('allowable_values', 'attribute_type', 'lower_bound', 'max_length'),
    *('min_length', 'read_only', 'upper_bound'),
)
_ALIASES = sa.table(
    'outfitter_template_aliases',
    sa.column('deploy_template_id'),
    sa.column('alias'),
)
_DESCRIPTIONS = sa.table(
    'outfitter_template_descriptions',
    sa.column('deploy_template_id'),
    sa.column('description'),
)
_BIOS_CHANGES = sa.table(
    'outfitter_bios_changes', sa.column('node_id'), sa.column('record')
)
_DEPLOYS = sa.table(
    'outfitter_deploys', sa.column('node_id'), sa.column('record')
)


def retry_if_busy(function: _Function) -> _Function:
    """Try a transaction again if SQLite is locked or MySQL has a deadlock."""
    retrying = oslo_db_api.wrap_db_retry(
        retry_interval=0.1, max_retries=5, retry_on_deadlock=True, jitter=True
    )
    return cast(_Function, ironic_db.wrap_sqlite_retry(retrying(function)))


def transaction() -> Any:
    """Return a context in which Ironic's writes and ours commit together."""
    return ironic_db._session_for_write()


@retry_if_busy
def aliases_of(template_ids: Collection[int]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {
        template_id: [] for template_id in template_ids
    }
    query = sa.select(_ALIASES).where(_ALIASES.c.deploy_template_id.in_(found))
    with ironic_db._session_for_read() as session:
        for template_id, alias in sorted(session.execute(query)):
            found[template_id].append(alias)
    return found


@retry_if_busy
def names_with_alias(traits: Collection[str]) -> list[str]:
    template = models.DeployTemplate
    query = (
        sa.select(template.name)
        .join(_ALIASES, _ALIASES.c.deploy_template_id == template.id)
        .where(_ALIASES.c.alias.in_(traits))
    )
    with ironic_db._session_for_read() as session:
        return list(session.scalars(query))


def replace_aliases(template_id: int, aliases: Collection[str]) -> None:
    with transaction() as session:
        session.execute(
            sa.delete(_ALIASES).where(
                _ALIASES.c.deploy_template_id == template_id
            )
        )
        for alias in aliases:
            session.execute(
                sa.insert(_ALIASES).values(
                    deploy_template_id=template_id, alias=alias
                )
            )


@retry_if_busy
def descriptions_of(template_ids: Collection[int]) -> dict[int, str]:
    query = sa.select(_DESCRIPTIONS).where(
        _DESCRIPTIONS.c.deploy_template_id.in_(template_ids)
    )
    with ironic_db._session_for_read() as session:
        return {
            template_id: json.loads(description)
            for template_id, description in session.execute(query)
        }


def replace_description(template_id: int, description: str | None) -> None:
    with transaction() as session:
        session.execute(
            sa.delete(_DESCRIPTIONS).where(
                _DESCRIPTIONS.c.deploy_template_id == template_id
            )
        )
        if description is not None:
            session.execute(
                sa.insert(_DESCRIPTIONS).values(
                    deploy_template_id=template_id,
                    # A MySQL connection with charset=utf8 carries no emoji.
                    description=json.dumps(description),
                )
            )


def nodes_with(traits: Collection[str]) -> list[usage.Node]:
    """Return the nodes that have any of these traits, listing only those."""
    node, node_trait = models.Node, models.NodeTrait
    query = (
        sa.select(node.uuid, node.resource_class, node_trait.trait)
        .join(node_trait, node_trait.node_id == node.id)
        .where(node_trait.trait.in_(traits))
    )
    found = collections.defaultdict(set)
    with ironic_db._session_for_read() as session:
        for uuid, resource_class, trait in session.execute(query):
            found[uuid, resource_class].add(trait)
    return [
        usage.Node(*key, node_traits) for key, node_traits in found.items()
    ]


@retry_if_busy
def password_names(node_uuid: str | None) -> list[str]:
    """Return the cached BIOS password names of one node, or of all nodes."""
    setting, node = models.BIOSSetting, models.Node
    query = sa.select(setting.name).where(setting.attribute_type == 'Password')
    if node_uuid:
        query = query.join(node, node.id == setting.node_id).where(
            node.uuid == node_uuid
        )
    with ironic_db._session_for_read() as session:
        return list(session.scalars(query.distinct()))


@retry_if_busy
def bios_settings_of(node_id: int) -> dict[str, dict[str, Any]]:
    """Return a node's cached BIOS values and their registry, by name.

    Ironic's own objects take far longer to make, for hundreds of settings.
    """
    setting = models.BIOSSetting
    query = sa.select(
        setting.name,
        setting.value,
        *(getattr(setting, name) for name in _REGISTRY_COLUMNS),
    ).where(setting.node_id == node_id)
    with ironic_db._session_for_read() as session:
        rows = [row._asdict() for row in session.execute(query)]
    return {row.pop('name'): row for row in rows}


@retry_if_busy
def bios_readings(
    node_ids: Collection[int], names: Collection[str]
) -> dict[int, dict[str, drift.Reading]]:
    setting = models.BIOSSetting
    # Ironic writes a row when it reads a value that differs from the row's.
    read_at = sa.func.coalesce(setting.updated_at, setting.created_at)
    query = sa.select(
        *(setting.node_id, setting.name, setting.value),
        *(setting.attribute_type, read_at),
    ).where(setting.node_id.in_(node_ids), setting.name.in_(names))
    found: dict[int, dict[str, drift.Reading]] = collections.defaultdict(dict)
    with ironic_db._session_for_read() as session:
        for node_id, name, value, kind, time in session.execute(query):
            found[node_id][name] = drift.Reading(value, kind, as_text(time))
    return found


@retry_if_busy
def active_deploys(
    project: str | None, marker: str | None, limit: int
) -> list[tuple[int, str, str | None, Any]]:
    """Return the ID, UUID, name and record of active nodes, by UUID.

    :param project: Only the nodes that this project owns or leases.
    """
    node = models.Node
    query = (
        sa.select(node.id, node.uuid, node.name, _DEPLOYS.c.record)
        .join(_DEPLOYS, _DEPLOYS.c.node_id == node.id)
        .where(
            node.provision_state == states.ACTIVE, node.uuid > (marker or '')
        )
        .order_by(node.uuid)
        .limit(limit)
    )
    if project:
        query = query.where((node.owner == project) | (node.lessee == project))
    with ironic_db._session_for_read() as session:
        return [
            (node_id, uuid, name, json.loads(record))
            for node_id, uuid, name, record in session.execute(query)
        ]


def as_text(time: datetime.datetime | None) -> str | None:
    """Write one of Ironic's times, which are in UTC, as a record has them."""
    return time.strftime('%Y-%m-%dT%H:%M:%SZ') if time else None


def replace_steps(template_id: int, new: Sequence[steps.Step]) -> None:
    """Rewrite every step's row, so that their IDs give the steps' order."""
    step = models.DeployTemplateStep
    with transaction() as session:
        session.execute(
            sa.delete(step).where(step.deploy_template_id == template_id)
        )
        for values in new:
            session.execute(
                sa.insert(step).values(
                    **steps.plain(values), deploy_template_id=template_id
                )
            )


def touch(template_id: int) -> bool:
    """Lock a template's row by updating it. Return whether it exists."""
    template = models.DeployTemplate
    with transaction() as session:
        result = session.execute(
            sa.update(template)
            .where(template.id == template_id)
            .values(updated_at=timeutils.utcnow())
        )
        return bool(result.rowcount)


def get_deploy(node_id: int) -> Any:
    return _get_record(_DEPLOYS, node_id)


def put_deploy(node_id: int, record: object) -> None:
    _put_record(_DEPLOYS, node_id, record)


def get_bios_changes(node_id: int) -> Any:
    return _get_record(_BIOS_CHANGES, node_id)


def put_bios_changes(node_id: int, record: object) -> None:
    _put_record(_BIOS_CHANGES, node_id, record)


@retry_if_busy
def _get_record(table: sa.TableClause, node_id: int) -> Any:
    query = sa.select(table.c.record).where(table.c.node_id == node_id)
    with ironic_db._session_for_read() as session:
        text = session.scalar(query)
    return text and json.loads(text)


@retry_if_busy
def _put_record(table: sa.TableClause, node_id: int, record: object) -> None:
    """Store a node's one row of a table. The caller has the node's lock."""
    text = json.dumps(record)
    with transaction() as session:
        change = sa.update(table).where(table.c.node_id == node_id)
        if not session.execute(change.values(record=text)).rowcount:
            session.execute(
                sa.insert(table).values(node_id=node_id, record=text)
            )
