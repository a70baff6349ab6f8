"""Queries of the side tables, and of stock's where order has to be kept."""

from collections.abc import Collection, Sequence
import json
from typing import Any

from ironic.db.sqlalchemy import api as stock
from ironic.db.sqlalchemy import models
from oslo_db import api as oslo_db_api
from oslo_utils import timeutils
import sqlalchemy as sa

from ironic_plugin import steps

_ALIASES = sa.table(
    'outfitter_template_aliases',
    sa.column('deploy_template_id'),
    sa.column('alias'),
)
_DEPLOYS = sa.table(
    'outfitter_deploys', sa.column('node_id'), sa.column('record')
)


def transaction() -> Any:
    """Return a context in which stock's writes and ours are one."""
    return stock._session_for_write()


def aliases_of(template_ids: Collection[int]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {x: [] for x in template_ids}
    query = sa.select(_ALIASES).where(_ALIASES.c.deploy_template_id.in_(found))
    with stock._session_for_read() as session:
        for template_id, alias in sorted(session.execute(query)):
            found[template_id].append(alias)
    return found


def names_with_alias(traits: Collection[str]) -> list[str]:
    template = models.DeployTemplate
    query = (
        sa.select(template.name)
        .join(_ALIASES, _ALIASES.c.deploy_template_id == template.id)
        .where(_ALIASES.c.alias.in_(traits))
    )
    with stock._session_for_read() as session:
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


def replace_steps(template_id: int, new: Sequence[steps.Step]) -> None:
    """Write every row anew, so that the order of their ids is the steps'."""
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
    """Lock a template as it is changed. Say whether it still exists."""
    template = models.DeployTemplate
    with transaction() as session:
        result = session.execute(
            sa.update(template)
            .where(template.id == template_id)
            .values(updated_at=timeutils.utcnow())
        )
        return bool(result.rowcount)


def get_deploy(node_id: int) -> Any:
    query = sa.select(_DEPLOYS.c.record).where(_DEPLOYS.c.node_id == node_id)
    with stock._session_for_read() as session:
        text = session.scalar(query)
    return text and json.loads(text)


@oslo_db_api.retry_on_deadlock
def put_deploy(node_id: int, record: object) -> None:
    """Store a node's latest deploy. The caller has the node's lock."""
    text = json.dumps(record)
    with transaction() as session:
        change = sa.update(_DEPLOYS).where(_DEPLOYS.c.node_id == node_id)
        if not session.execute(change.values(record=text)).rowcount:
            session.execute(
                sa.insert(_DEPLOYS).values(node_id=node_id, record=text)
            )
