"""Alembic runs this, on the connection that ``schema`` gives it."""

from alembic import context

context.configure(**context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
