"""Deploy steps, written briefly."""


def step(name, priority, **args):
    interface, method = name.split('.')
    return {
        'interface': interface,
        'step': method,
        'priority': priority,
        'args': args,
    }


def bios(priority=110, **values):
    settings = [{'name': x, 'value': y} for x, y in values.items()]
    return step('bios.apply_configuration', priority, settings=settings)


def disks(level='1', root=True):
    return [{'size_gb': 'MAX', 'raid_level': level, 'is_root_volume': root}]


def old_raid(level='1', **args):
    """Return the specification's example."""
    return step(
        'raid.create_configuration', 10, logical_disks=disks(level), **args
    )


def names(steps):
    return [f'{x["interface"]}.{x["step"]}' for x in steps]
