"""A lab host in a small virtual machine, for what needs a real kernel.

It runs Debian's kernel under emulation, on the sandbox's files. Its guests
stay outside: each has the far end of one of its network cards.
"""

from collections.abc import Sequence
import contextlib
import shlex
import socket
import subprocess
from typing import Any

from cloud_sandbox import errors
from cloud_sandbox import image
from cloud_sandbox import process
from cloud_sandbox import state
from cloud_sandbox.lab import hosts

_IMAGE = state.INSIDE.cache / image.FOLDER
_SHELL_PORT = 7000
_GUEST_CARDS = 4
# The cleaner starts a few hundred programs, each slowly under emulation.
_TIMEOUT = 1800


class VirtualHost(hosts.Host):
    datapath = 'system'
    slowness = 5

    def __init__(self, cloud: Any, hardware: Sequence[str] = ()) -> None:
        """:param hardware: QEMU's options for more devices."""
        super().__init__(cloud)
        self._hardware = hardware
        self._free = list(range(1, _GUEST_CARDS + 1))
        self._cards: dict[str, int] = {}

    def run(self, *command: object) -> str:
        line = shlex.join(map(str, command))
        script = (
            f'export PATH={shlex.quote(process.SEARCH_PATH)} '
            f'OVS_RUNDIR={self.state} PYTHONWARNINGS=ignore\n'
            f'{line} </dev/null 2>&1; printf "\\n$?"; exit\n'
        )
        with socket.create_connection(
            (self.address, _SHELL_PORT), _TIMEOUT
        ) as shell:
            shell.sendall(script.encode())
            with shell.makefile(errors='replace') as reply:
                output, _, status = reply.read().rpartition('\n')
        if status != '0':
            raise errors.SandboxError(
                f'{line} failed:\n{process.tail(output)}'
            )
        return output

    def connect(self, name: str) -> None:
        card = self._cards[name] = self._free.pop()
        self.run('ip', 'link', 'set', f'eth{card}', 'name', name, 'up')
        process.run(
            *('ip', 'link', 'set', f'{self.name}-{card}'),
            *('netns', name, 'name', 'eth0'),
        )

    def disconnect(self, name: str) -> None:
        card = self._cards.pop(name)
        process.run(
            *('ip', '-netns', name, 'link', 'set', 'eth0'),
            *('netns', '1', 'name', f'{self.name}-{card}'),
        )
        self.run('ip', 'link', 'set', name, 'down')
        self.run('ip', 'link', 'set', name, 'name', f'eth{card}')
        self._free.append(card)

    def _boot(self) -> None:
        with (self.folder / 'qemu.log').open('w') as log:
            qemu = self.enter_context(
                subprocess.Popen(
                    self._command(), stdin=subprocess.DEVNULL, stdout=log
                )
            )
        self.callback(qemu.kill)
        process.wait_until(
            lambda: self.name in process.run('ip', 'link'),
            'QEMU has started',
            60,
        )
        self._link_up()
        process.wait_until(self._answers, 'the machine has booted')

    def _answers(self) -> bool:
        if 'Kernel panic' in (console := self.log('qemu')):
            raise errors.SandboxError(f'The machine failed:\n{console}')
        with contextlib.suppress(OSError):
            return self.run('echo') == '\n'
        return False

    def _command(self) -> list[str]:
        share = 'local,security_model=none,multidevs=remap'
        words = [
            *('qemu-system-x86_64', '-nodefaults', '-no-reboot'),
            *('-accel', 'tcg', '-machine', 'q35', '-m', '2G'),
            *('-display', 'none', '-serial', 'stdio'),
            *('-kernel', str(_IMAGE / image.KERNEL)),
            *('-initrd', str(_IMAGE / image.LAB_RAMDISK)),
            '-append',
            f'console=ttyS0 quiet intel_iommu=on address={self.address} '
            f'folder={self.folder}',
            *self._hardware,
            *('-virtfs', f'{share},mount_tag=root,path=/,readonly=on'),
            *('-virtfs', f'{share},mount_tag=folder,path={self.folder}'),
        ]
        taps = [self.name, *(f'{self.name}-{card}' for card in self._free)]
        for tap in taps:
            words += [
                *('-netdev', f'tap,id={tap},ifname={tap},script=no'),
                *('-device', f'virtio-net-pci,netdev={tap}'),
            ]
        return words
