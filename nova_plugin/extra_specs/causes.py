"""For each of Nova's refusals of a flavor, the specs at fault and the fix."""

import dataclasses

from nova import exception

CPU_POLICY = r'hw:cpu_policy|resources[\w-]*:[PV]CPU'
THREAD_POLICY = r'hw:cpu_thread_policy|trait[\w-]*:HW_CPU_HYPERTHREADING'

_SET_DEDICATED = 'Set hw:cpu_policy=dedicated.'


@dataclasses.dataclass(frozen=True)
class Cause:
    """What a refusal is about. Each pattern matches the start of a name."""

    #: The extra specs that are at fault.
    keys: str
    #: The other extra specs and the sizes that could avert the refusal.
    also_reads: str | None = None
    fix: str | None = None


_BY_TYPE = {
    exception.BadRequirementEmulatorThreadsPolicy: Cause(
        'hw:emulator_threads_policy', CPU_POLICY, _SET_DEDICATED
    ),
    exception.CPUThreadPolicyConfigurationInvalid: Cause(
        THREAD_POLICY, CPU_POLICY, _SET_DEDICATED
    ),
    exception.RealtimeConfigurationInvalid: Cause(
        'hw:cpu_realtime', CPU_POLICY, _SET_DEDICATED
    ),
    exception.RealtimeMaskNotFoundOrInvalid: Cause(
        'hw:cpu_realtime',
        'vcpus$|hw:emulator_threads_policy',
        'Leave a vCPU out of hw:cpu_realtime_mask, or set '
        'hw:emulator_threads_policy.',
    ),
    exception.RequiredMixedInstancePolicy: Cause(
        'hw:cpu_dedicated_mask', CPU_POLICY, 'Set hw:cpu_policy=mixed.'
    ),
    exception.InvalidMixedInstanceDedicatedMask: Cause(
        'hw:cpu_dedicated_mask',
        'vcpus$',
        "Select some of the flavor's vCPUs, but not all.",
    ),
    exception.RequiredMixedOrRealtimeCPUMask: Cause(
        'hw:cpu_(policy|dedicated_mask|realtime)',
        fix='Set one of hw:cpu_dedicated_mask and hw:cpu_realtime_mask.',
    ),
    exception.ImageCPUPinningForbidden: Cause(
        'hw:cpu_policy', fix="Match the image's hw_cpu_policy."
    ),
    exception.LockMemoryForbidden: Cause(
        'hw:locked_memory', 'hw:mem_page_size', 'Set hw:mem_page_size.'
    ),
    exception.MemoryPageSizeForbidden: Cause(
        'hw:mem_page_size',
        fix='Set hw:mem_page_size to large or any, for the image to choose.',
    ),
    exception.ImageNUMATopologyAsymmetric: Cause(
        'hw:numa_nodes',
        'hw:numa_',
        'Choose a hw:numa_nodes that divides both the vCPUs and the RAM.',
    ),
    exception.ImageNUMATopologyIncomplete: Cause(
        'hw:numa_',
        fix='Set hw:numa_cpus.N and hw:numa_mem.N for every node, from 0.',
    ),
    **dict.fromkeys(
        (
            exception.ImageNUMATopologyCPUDuplicates,
            exception.ImageNUMATopologyCPUOutOfRange,
            exception.ImageNUMATopologyCPUsUnassigned,
        ),
        Cause(
            'hw:numa_cpus', 'vcpus$', 'Put each vCPU in exactly one NUMA node.'
        ),
    ),
    exception.ImageNUMATopologyMemoryOutOfRange: Cause(
        'hw:numa_mem', 'ram$', "Make the nodes add up to the flavor's RAM."
    ),
    exception.ImageVCPULimitsRangeImpossible: Cause(
        'hw:cpu_max_', 'vcpus$', 'Raise one of the limits.'
    ),
    exception.PciRequestAliasNotDefined: Cause(
        'pci_passthrough:alias', fix="Add it to the API's [pci] alias."
    ),
}
# Only their text tells Nova's several kinds of InvalidRequest apart.
_BY_TEXT = {
    'flavor.vcpus': Cause(
        r'resources[\w-]*:PCPU', 'vcpus$|hw:emulator_threads_policy'
    ),
    'resources:PCPU': Cause(CPU_POLICY),
    'HW_CPU_HYPERTHREADING': Cause(THREAD_POLICY),
}


def of(error: exception.NovaException) -> Cause | None:
    if isinstance(error, exception.InvalidRequest):
        message = error.format_message()
        found = (cause for text, cause in _BY_TEXT.items() if text in message)
        return next(found, None)
    return _BY_TYPE.get(type(error))


def sentence(error: exception.NovaException) -> str:
    return f'{" ".join(error.format_message().split()).rstrip(".")}.'
