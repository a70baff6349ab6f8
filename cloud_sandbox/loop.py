"""Loop devices, found by the file behind them."""

import pathlib

from cloud_sandbox import process


def devices(file: pathlib.Path) -> list[str]:
    # losetup compares inodes, so the answer is the same in any namespace.
    return process.run(
        'losetup', '--noheadings', '--output=NAME', '--associated', file
    ).split()


def attach(file: pathlib.Path) -> str:
    """Return the file's loop device, making one if it has none."""
    if existing := devices(file):
        return existing[0]
    return process.run('losetup', '--find', '--show', file).strip()


def detach(file: pathlib.Path) -> None:
    for device in devices(file):
        process.run('losetup', '--detach', device)
