"""The schemas of the requests to ``/otu-history``."""

from nova.api.validation import parameter_types

MAX_EVENTS = 100
MAX_DEVICES = 900

_UUID_PATTERN = r'^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'
_UUID = {'type': 'string', 'pattern': _UUID_PATTERN, 'maxLength': 36}
#: The keys of a report that describe the host's ledger.
SUMMARY = ('has_ledger', 'last_sent', 'unsent', 'damaged', 'devices')
_NAME = {'type': 'string', 'minLength': 1, 'maxLength': 255}
_TEXT_OR_NULL = {'type': ['string', 'null']}
_COUNT = {'type': 'integer', 'minimum': 0, 'maximum': 2**53}

# A later release may send more keys, and other states, events and codes.
_EVENT = {
    'type': 'object',
    'properties': {
        'id': _UUID,
        'number': _COUNT,
        'device_id': _UUID,
        'time': _NAME,
        'old_state': _TEXT_OR_NULL,
        'state': _NAME,
        'events': {'type': 'array', 'items': _NAME},
        'reason_code': _TEXT_OR_NULL,
        'reason_details': {
            'type': 'object',
            'properties': {},
            'additionalProperties': True,
        },
        'address': _NAME,
        'model': _NAME,
        'serial': _TEXT_OR_NULL,
        'resource_class': _TEXT_OR_NULL,
        'instance_id': {'type': ['string', 'null'], 'pattern': '^[ -~]*$'},
        'project_id': _TEXT_OR_NULL,
        'user_id': _TEXT_OR_NULL,
        'erased': {'type': 'boolean'},
        'verified': {'type': 'boolean'},
        'drive': {
            'type': ['object', 'null'],
            'properties': {'model': _TEXT_OR_NULL},
            'additionalProperties': True,
        },
        'clean': {
            'type': ['object', 'null'],
            'properties': {
                'result': _NAME,
                'method': _TEXT_OR_NULL,
                'uncovered_bytes': {'type': ['integer', 'null']},
            },
            'required': ['result'],
            'additionalProperties': True,
        },
    },
    'required': [
        *('id', 'number', 'device_id', 'time', 'old_state', 'state'),
        *('reason_code', 'reason_details', 'address', 'model'),
    ],
    'additionalProperties': True,
}

REPORT = {
    'type': 'object',
    'properties': {
        'report': {
            'type': 'object',
            'properties': {
                'host': parameter_types.fqdn,
                'has_ledger': {'type': 'boolean'},
                'last_sent': _COUNT,
                'unsent': _COUNT,
                'damaged': _COUNT,
                'devices': {
                    'type': 'object',
                    'patternProperties': {_UUID_PATTERN: {'type': 'boolean'}},
                    'additionalProperties': False,
                    'maxProperties': MAX_DEVICES,
                },
                'events': {
                    'type': 'array',
                    'items': _EVENT,
                    'maxItems': MAX_EVENTS,
                },
            },
            'required': ['host', 'events', *SUMMARY],
            'additionalProperties': True,
        }
    },
    'required': ['report'],
    'additionalProperties': False,
}

QUERY = {
    'type': 'object',
    'properties': {
        **{
            name: parameter_types.single_param(_NAME)
            for name in (
                *('project_id', 'instance_id', 'serial', 'host'),
                *('since', 'until', 'marker'),
            )
        },
        'limit': parameter_types.single_param(
            {'type': 'string', 'pattern': '^[1-9][0-9]{0,8}$'}
        ),
    },
    'additionalProperties': False,
}
