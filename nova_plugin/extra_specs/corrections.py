"""Correcting Nova's definitions where they disagree with Nova's code.

This also adds the details and the extra specs that Nova's definitions lack.
"""

from collections.abc import Iterable, Iterator
import dataclasses
import fnmatch
from typing import Any

from nova.objects import fields

from nova_plugin.extra_specs import rules
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.definitions import Parameter

_LIBVIRT, _VMWARE, _IRONIC = 'libvirt', 'vmware', 'ironic'

#: The rules that replace Nova's, by a glob of their definitions' names.
RULES: dict[str, rules.Rule] = {
    'hw:cpu_dedicated_mask': rules.CpuList(is_mask=True),
    'hw:cpu_realtime_mask': rules.CpuList(is_mask=True),
    'hw:mem_page_size': rules.PageSize(),
    'hw:numa_cpus.{num}': rules.CpuList(),
    'hw:numa_nodes': rules.Integer(1, plain=True),
    'hw:pmem': rules.Labels(),
    'os:secure_boot': rules.Choice(fields.SecureBoot.ALL),
    'pci_passthrough:alias': rules.Aliases(),
    # To vSphere, -1 is no limit.
    'quota:*_limit': rules.Integer(-1),
    'resources{group}:*': rules.Integer(0),
}

_PARAMETER_PATTERNS = {
    # Nova reads the numbers from 0 to 127, written with no leading zero.
    'num': '[0-9]|[1-9][0-9]|1[01][0-9]|12[0-7]',
    # "traits1:" is a typo, though Nova would read it as the group "s1".
    'group': '(?!s(?:[0-9_-][^:]*)?:)[a-zA-Z0-9_-]{0,64}',
}

# The first glob that matches applies.
_DRIVERS = {
    'hw:cpu_cores': [_LIBVIRT, _VMWARE],
    'hw:cpu_sockets': [_LIBVIRT, _VMWARE],
    'hw:cpu_max_cores': [_LIBVIRT, _VMWARE],
    'hw:cpu_max_sockets': [_LIBVIRT, _VMWARE],
    'hw_video:*': [_LIBVIRT, _VMWARE],
    'quota:*_limit': [_VMWARE],
    'quota:*_reservation': [_VMWARE],
    'quota:*_shares_*': [_VMWARE],
    'vmware:*': [_VMWARE],
    **dict.fromkeys(
        (
            *('accel:*', 'hide_hypervisor_id', 'hw:*', 'hw_rng:*', 'os:*'),
            *('pci_passthrough:*', 'quota:*'),
        ),
        (_LIBVIRT,),
    ),
}

_REQUIRES = {
    'hw:cpu_dedicated_mask': ['hw:cpu_policy'],
    'hw:cpu_realtime': ['hw:cpu_policy'],
    'hw:cpu_realtime_mask': ['hw:cpu_realtime'],
    'hw:cpu_thread_policy': ['hw:cpu_policy'],
    'hw:emulator_threads_policy': ['hw:cpu_policy'],
    'hw:ephemeral_encryption_format': ['hw:ephemeral_encryption'],
    'hw:locked_memory': ['hw:mem_page_size'],
    'hw:mem_encryption_model': ['hw:mem_encryption'],
    'hw:numa_cpus.{num}': ['hw:numa_nodes', 'hw:numa_mem.{num}'],
    'hw:numa_mem.{num}': ['hw:numa_nodes', 'hw:numa_cpus.{num}'],
    'hw:tpm_model': ['hw:tpm_version'],
    'hw:tpm_secret_security': ['hw:tpm_version'],
    'hw_rng:rate_period': ['hw_rng:rate_bytes'],
    **{
        f'quota:{resource}_shares_share': [f'quota:{resource}_shares_level']
        for resource in ('cpu', 'disk_io', 'memory', 'vif')
    },
}

_REPLACEMENTS = {'hide_hypervisor_id': 'hw:hide_hypervisor_id'}

_MISSING_FROM_NOVA = [
    Definition(
        'hw:maxphysaddr_mode',
        "Whether the guest's physical address width is the host's, or is "
        'emulated.',
        rules.Choice(fields.MaxPhyAddrMode.ALL),
        drivers=[_LIBVIRT],
    ),
    Definition(
        'hw:maxphysaddr_bits',
        "The guest's physical address width, which the host must have too.",
        rules.Integer(1),
        drivers=[_LIBVIRT],
        requires=['hw:maxphysaddr_mode'],
    ),
    *(
        Definition(
            f'capabilities:{name}',
            f'Select a bare metal node by its {meaning}.',
            drivers=[_IRONIC],
        )
        for name, meaning in {
            'boot_mode': 'boot mode, ``uefi`` or ``bios``',
            'boot_option': 'way of booting, such as ``local``',
            'cpu_arch': 'architecture, such as ``x86_64``',
            'disk_label': 'partition table, ``gpt`` or ``msdos``',
            'secure_boot': 'support for secure boot, ``true`` or ``false``',
        }.items()
    ),
]

#: Operators name their nodes' capabilities, and the scheduler matches any.
ANY_CAPABILITY = Definition(
    'capabilities:{name}',
    'Select a host by any other statistic or, for a bare metal node, any '
    'other capability. This needs the ``ComputeCapabilitiesFilter``.',
    parameters={
        'name': Parameter(
            '[^:]+(?::[^:]+)*',
            'The name that the host reports, and any path into its value.',
        )
    },
)

# ComputeCapabilitiesFilter also reads a key with no namespace, if the host has
# an attribute of that name.
_UNSCOPED_CAPABILITY = Definition(
    '{capability}',
    'Select a host by a capability that is given no namespace. The '
    '``AggregateInstanceExtraSpecsFilter`` reads such a key too.',
    parameters={
        'capability': Parameter(
            'cpu_arch|hypervisor_(?:hostname|type|version)|free_ram_mb'
            '|free_disk_mb|total_usable_(?:ram_mb|disk_gb)|num_instances'
            '|num_io_ops|vcpus_(?:total|used)|host',
            'What the host is selected by.',
        )
    },
    deprecated=True,
    replacement='capabilities:{capability}',
)


def apply(from_nova: Iterable[Definition]) -> Iterator[Definition]:
    """Yield Nova's definitions, corrected, and then those that it lacks."""
    names = set()
    for definition in from_nova:
        names.add(definition.name)
        yield _correct(definition)
    for definition in (
        *_MISSING_FROM_NOVA,
        ANY_CAPABILITY,
        _UNSCOPED_CAPABILITY,
    ):
        if definition.name not in names:
            yield definition


def _correct(definition: Definition) -> Definition:
    name = definition.name
    is_too_loose = name.startswith(('hw:numa_', 'trait{', 'resources{'))
    patterns = _PARAMETER_PATTERNS if is_too_loose else {}
    return dataclasses.replace(
        definition,
        rule=_lookup_glob(RULES, name) or definition.rule,
        parameters={
            parameter_name: dataclasses.replace(
                parameter,
                pattern=patterns.get(parameter_name, parameter.pattern),
            )
            for parameter_name, parameter in definition.parameters.items()
        },
        drivers=_lookup_glob(_DRIVERS, name) or (),
        requires=_REQUIRES.get(name, ()),
        replacement=_REPLACEMENTS.get(name),
    )


def _lookup_glob(table: dict[str, Any], name: str) -> Any:
    for glob, value in table.items():
        if fnmatch.fnmatchcase(name, glob):
            return value
    return None
