"""Everything private to openstacksdk and cliff that the client relies on.

A test checks it. The client does not, since it may refuse no upstream command.

The hook for ``deploy template create --name`` also reads the ``_actions`` of
an argparse parser, which only the test of that option can check.
"""

from outfitter import upstream

_RESOURCE = 'openstack.resource:Resource'

SDK = upstream.Contract(
    'openstacksdk',
    names={
        'cliff.columns:FormattableColumn()._value': None,
        f'{_RESOURCE}._attributes_iterator': 'components',
        f'{_RESOURCE}._get_session': 'session',
        f'{_RESOURCE}._max_microversion': None,
        f'{_RESOURCE}._prepare_request': None,
        f'{_RESOURCE}._query_mapping': None,
        f'{_RESOURCE}._translate_response': None,
    },
)
