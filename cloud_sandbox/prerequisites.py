"""What a machine needs before a sandbox can start on it.

This runs before the sandbox's Python packages are known to be installed, so it
imports none of them.
"""

from importlib import metadata
import os
import platform
import re
import shutil

from packaging import requirements

from cloud_sandbox import errors

# Each program, and the Debian package that has it.
PROGRAMS = {
    'arping': 'iputils-arping',
    'busybox': 'busybox-static',
    'conntrack': 'conntrack',
    'depmod': 'kmod',
    'dropbear': 'dropbear-bin',
    'genisoimage': 'genisoimage',
    'haproxy': 'haproxy',
    'ip': 'iproute2',
    'iptables-save': 'iptables',
    'libvirtd': 'libvirt-daemon',
    'mariadb': 'mariadb-client-core',
    'mariadbd': 'mariadb-server-core',
    'memcached': 'memcached',
    'ovs-vswitchd': 'openvswitch-switch',
    'qemu-img': 'qemu-utils',
    'qemu-system-x86_64': 'qemu-system-x86',
    'rabbitmq-server': 'rabbitmq-server',
    'radvd': 'radvd',
    'sysctl': 'procps',
}


def check_root() -> None:
    if os.geteuid() != 0:
        raise errors.SandboxError(
            'The sandbox needs root, to make its namespaces and loop devices.'
        )


def check_python_packages() -> None:
    absent = []
    for line in metadata.requires('outfitter') or ():
        if re.search(r'extra == .sandbox', line):
            name = requirements.Requirement(line).name
            try:
                metadata.version(name)
            except metadata.PackageNotFoundError:
                absent.append(name)
    if absent:
        raise errors.SandboxError(
            f'This Python environment lacks {", ".join(absent)}. Install '
            f'Outfitter with its "sandbox" extra.'
        )


def check_machine(search_path: str) -> None:
    if platform.machine() != 'x86_64':
        raise errors.SandboxError(
            f'The sandbox runs on x86_64 only, not on {platform.machine()}.'
        )
    absent = sorted(
        package
        for program, package in PROGRAMS.items()
        if not shutil.which(program, path=search_path)
    )
    if absent:
        raise errors.SandboxError(
            f'These Debian packages are missing: {" ".join(absent)}. In a '
            f'checkout, tools/setup installs them without starting them.'
        )
