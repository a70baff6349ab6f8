"""Builders of deploy steps for the tests."""


def step(name, priority, **args):
    interface, method = name.split('.')
    return {
        'interface': interface,
        'step': method,
        'priority': priority,
        'args': args,
    }


def bios(priority=110, **values):
    settings = [
        {'name': name, 'value': value} for name, value in values.items()
    ]
    return step('bios.apply_configuration', priority, settings=settings)


def disks(level='1', root=True):
    return [{'size_gb': 'MAX', 'raid_level': level, 'is_root_volume': root}]


def old_raid(level='1', **args):
    """Return the specification's example of a RAID step."""
    return step(
        'raid.create_configuration', 10, logical_disks=disks(level), **args
    )


def raid_layout(*logical_disks, priority=90, **args):
    return step(
        'raid.apply_configuration',
        priority,
        raid_config={'logical_disks': list(logical_disks)},
        **args,
    )


def names(steps):
    return [f'{entry["interface"]}.{entry["step"]}' for entry in steps]
