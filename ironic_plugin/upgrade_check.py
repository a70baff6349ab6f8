"""The check of deploy templates in ``outfitter-status``."""

import os

from oslo_config import cfg

from ironic_plugin import compat
from ironic_plugin import conf
from ironic_plugin import upstream
from outfitter.status.host import Host
from outfitter.status.verdict import Verdict

_NAME = 'outfitter'
_BOTH = 'The API and the conductor each read one option, so set both.'
_USE_LAUNCHER = (
    'This Ironic does not read [api] middleware itself, and no API with the '
    'plugin was seen on this host. Run the API as outfitter-ironic-api, or '
    'from the WSGI module ironic_plugin.wsgi.'
)


def deploy_templates(host: Host) -> Verdict:
    ironic = host.settings('ironic', 'ironic-conductor')
    middleware = ironic.get('api', cfg.ListOpt('middleware', default=[]))
    vendors = ironic.get(
        None, cfg.ListOpt('enabled_vendor_interfaces', default=[])
    )
    verdict = Verdict(
        [upstream.API, upstream.CONDUCTOR],
        ironic,
        _NAME in (*middleware, *vendors),
    )
    if not verdict.is_wanted:
        return verdict
    for option in conf.OPTIONS:
        ironic.get(conf.GROUP.name, option)  # A bad value raises.
    if _NAME not in middleware:
        verdict.warnings.append(f'Add outfitter to [api] middleware. {_BOTH}')
    elif not (
        compat.LOADS_API_MIDDLEWARE
        or any(host.running('outfitter-ironic-api', 'ironic'))
        or host.has_argument('ironic_plugin.wsgi')
    ):
        verdict.doubts.append(_USE_LAUNCHER)
    if _NAME not in vendors:
        verdict.warnings.append(
            f'Append outfitter to enabled_vendor_interfaces. {_BOTH}'
        )
    elif set(vendors) == {_NAME}:
        verdict.failures.append(
            'No node can use outfitter as its vendor interface. Add those '
            'of your hardware types to enabled_vendor_interfaces.'
        )
    if ironic.get(None, cfg.StrOpt('pin_release_version')):
        verdict.notes.append("While Ironic is pinned, upstream's rules apply.")
    url = ironic.get('database', cfg.StrOpt('connection'))
    if url and verdict.can_import_service():
        _check_schema(url, verdict)
    return verdict


def _check_schema(url: str, verdict: Verdict) -> None:
    # A host without Ironic may not have these packages.
    import sqlalchemy as sa

    from ironic_plugin.db import schema

    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        # Connecting to a missing SQLite file would create it.
        exists = engine.name != 'sqlite' or os.path.exists(
            engine.url.database or ''
        )
        if exists and sa.inspect(engine).has_table('deploy_templates'):
            schema.check(engine)
        else:
            verdict.failures.append(
                "[database] connection leads to no table of Ironic's. Run "
                '"ironic-dbsync upgrade", or name only Ironic\'s files.'
            )
    except schema.SchemaError as exc:
        verdict.failures.append(str(exc))
    except (ImportError, sa.exc.SQLAlchemyError) as exc:
        # The text of an error in the URL could have its password.
        cause = getattr(exc, 'orig', None) or type(exc).__name__
        verdict.doubts.append(
            f'The schema is unknown, as [database] connection fails: {cause}.'
        )
