"""Recognizing extra specs among the other contents of a file, by name."""

import difflib
import functools
import re

#: The extra specs that have no namespace.
UNSCOPED = ('group_policy', 'hide_hypervisor_id')

#: A flavor's own fields, which a set of defaults may have beside its specs.
FIELDS = (
    *('description', 'disk', 'ephemeral', 'is_public', 'public', 'ram'),
    *('rxtx_factor', 'state', 'swap', 'vcpus'),
)
#: The namespaces that nothing else would use as the key of a mapping.
DISTINCT_NAMESPACES = (
    'aggregate_instance_extra_specs',
    'hw',
    'hw_rng',
    'hw_video',
)

_FLAVOR_NAMESPACES = (
    'accel',
    'aggregate_instance_extra_specs',
    'hw',
    'hw_rng',
    'hw_video',
    'outfitter',
    'pci_passthrough',
    'quota',
    'resources',
)
# Volume types, host aggregates or other services have these as well.
_COMMON_NAMESPACES = ('capabilities', 'os', 'scs', 'trait', 'vmware')
_SCOPED_KEY = re.compile(r'([A-Za-z][\w-]{0,79}):[A-Za-z][\w.:-]*')
# A request group's name follows "resources" or "trait".
_REQUEST_GROUP = re.compile(r'(resources|trait)[\w-]*')
_OTHER_RESOURCES = re.compile(
    r'(?<![a-z])'
    r'(volume|share|image|aggregate|node|cinder|manila|glance)s?'
    r'(?![a-z])'
)
# Of the other resources, only volume types and share types have extra specs.
_STORAGE_TYPES = re.compile(
    r'(?<![a-z])(volume|share|cinder|manila)s?(?![a-z])'
)
_KEY_IN_TEXT = re.compile(r'(?<![^\s,])([^\s,=]+)=')
_FLAVOR_KEY = rf'(?:{"|".join(_FLAVOR_NAMESPACES)})\d{{0,9}}:[A-Za-z][\w.]*+'
_ASSIGNMENT = re.compile(
    rf'^{_FLAVOR_KEY}|(?<![\w:./-]){_FLAVOR_KEY}\\?["\']? ?(?::|=(?!=))'
)
_COMMAND_END = re.compile(r'[;&]|(?<!\\)\n')
_FLAVOR_COMMAND = re.compile(r'\bflavor +(create|set)\b')


def is_extra_spec(key: str) -> bool:
    """Tell whether a key is in one of Nova's namespaces, or a typo of one."""
    return key in UNSCOPED or _namespace(key) is not None


def is_only_for_flavors(key: str) -> bool:
    """Tell whether a key is an extra spec that no other resource has."""
    return key in UNSCOPED or _namespace(key) in _FLAVOR_NAMESPACES


def names_other_resource(label: str) -> bool:
    """Recognize the other resources that have extra specs or properties."""
    return bool(_OTHER_RESOURCES.search(label))


def names_storage_type(label: str) -> bool:
    return bool(_STORAGE_TYPES.search(label))


def lists_extra_specs(text: str) -> bool:
    """Recognize ``key=value`` pairs of which some key is an extra spec."""
    return any(map(is_extra_spec, _KEY_IN_TEXT.findall(text)))


def sets_extra_specs(text: str) -> bool:
    """Recognize a script, or an embedded file, that has extra specs."""
    return bool(_ASSIGNMENT.search(text)) or any(
        ('--property' in command and _FLAVOR_COMMAND.search(command))
        or ('flavor-key' in command and ' set ' in command)
        for command in _COMMAND_END.split(text)
    )


def _namespace(key: str) -> str | None:
    scoped = _SCOPED_KEY.fullmatch(key.strip())
    return _closest_namespace(scoped[1].lower()) if scoped else None


@functools.lru_cache
def _closest_namespace(written: str) -> str | None:
    if group := _REQUEST_GROUP.fullmatch(written):
        return group[1]
    close = difflib.get_close_matches(
        written, _FLAVOR_NAMESPACES + _COMMON_NAMESPACES, n=1, cutoff=0.8
    )
    return close[0] if close else None
