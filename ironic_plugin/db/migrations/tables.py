"""What every side table has in common."""

from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql


def create(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        *columns,
        # MySQL commits each CREATE TABLE, so a run can be left half done.
        if_not_exists=True,
        mysql_charset='utf8mb4',
        mysql_engine='InnoDB',
    )


def owner(name: str, target: str) -> sa.Column[int]:
    # Upstream Ironic deletes nodes and templates without deleting this row.
    key = sa.ForeignKey(target, ondelete='CASCADE')
    return sa.Column(
        name, sa.Integer, key, primary_key=True, autoincrement=False
    )


def json_record() -> sa.Column[str]:
    text = sa.Text().with_variant(mysql.LONGTEXT(), 'mysql', 'mariadb')
    return sa.Column('record', text, nullable=False)
