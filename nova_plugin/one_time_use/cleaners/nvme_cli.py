"""An NVMe controller, through nvme-cli.

Bits and codes are those of the NVMe base specification. The commands have
the names that nvme-cli 2 and 3 both know.
"""

import dataclasses
import enum
import json
import re
import shutil
from typing import Any

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

PROGRAM = 'nvme'

_LIST_LENGTH = 1024


def is_installed() -> bool:
    return shutil.which(PROGRAM, path=base.PATH) is not None


class Sanitize(enum.IntEnum):
    """The state of the latest sanitize, whoever began it."""

    NEVER = 0
    DONE = 1
    RUNNING = 2
    FAILED = 3
    DONE_AND_DEALLOCATED = 4


@dataclasses.dataclass(frozen=True)
class Identity:
    serial: str
    controller_id: int
    may_share_subsystem: bool
    has_crypto_sanitize: bool
    has_block_sanitize: bool
    has_format: bool
    has_crypto_format: bool
    has_write_zeroes: bool
    manages_namespaces: bool
    #: The bytes that are in no namespace.
    unallocated: int


@dataclasses.dataclass(frozen=True)
class Health:
    critical_warning: int
    percent_used: int


@dataclasses.dataclass(frozen=True)
class Controller:
    job: base.Job
    name: str

    def identify(self) -> Identity:
        found = self._json('id-ctrl')
        return Identity(
            serial=found['sn'].strip(),
            controller_id=found['cntlid'],
            # Several ports, several controllers, or a virtual function.
            may_share_subsystem=bool(found['cmic'] & 0b111),
            has_crypto_sanitize=bool(found['sanicap'] & 0b1),
            has_block_sanitize=bool(found['sanicap'] & 0b10),
            has_format=bool(found['oacs'] & 0b10),
            has_crypto_format=bool(found['fna'] & 0b100),
            has_write_zeroes=bool(found['oncs'] & 0b1000),
            manages_namespaces=bool(found['oacs'] & 0b1000),
            # nvme-cli 2 writes 128-bit numbers as strings.
            unallocated=int(found['unvmcap']),
        )

    def controllers(self) -> set[int]:
        """Return every controller of the subsystem, on any host's driver."""
        return {
            entry['ctrl_id'] for entry in self._json('list-ctrl')['ctrl_list']
        }

    def health(self) -> Health:
        found = self._json('smart-log')
        warning = found['critical_warning']
        return Health(
            warning['value'] if isinstance(warning, dict) else warning,
            found['percent_used'],
        )

    def namespaces(self, detached_too: bool = False) -> set[int]:
        options = ['--all'] if detached_too else []
        found = self._json('list-ns', *options).get('nsid_list', ())
        if len(found) >= _LIST_LENGTH:
            raise base.Unfit(
                Reason.of(Code.TOO_MANY_NAMESPACES, count=_LIST_LENGTH)
            )
        return {entry['nsid'] for entry in found}

    def create_namespace(self, size: int) -> int:
        before = self.namespaces(detached_too=True)
        common = self._json('id-ns', '--namespace-id=0xffffffff')
        # The host's driver may not be able to read a format with metadata.
        index, shift = next(
            (index, lba_format['ds'])
            for index, lba_format in enumerate(common['lbafs'][:16])
            if not lba_format['ms']
        )
        blocks = size >> shift
        self._run(
            'create-ns',
            *(f'--nsze={blocks}', f'--ncap={blocks}', f'--flbas={index}'),
        )
        (created,) = self.namespaces(detached_too=True) - before
        return created

    def delete_namespace(self, nsid: int) -> None:
        self._run('delete-ns', f'--namespace-id={nsid}')

    def attach(self, nsid: int, controller_id: int) -> None:
        self._run(
            'attach-ns',
            *(f'--namespace-id={nsid}', f'--controllers={controller_id}'),
        )

    def rescan(self) -> None:
        self._run('ns-rescan')

    def format(self, nsid: int, crypto: bool) -> None:
        namespace = f'--namespace-id={nsid}'
        size = self._json('id-ns', namespace)['flbas']
        # The limit is in milliseconds, and has to fit in 31 bits.
        limit = min(int(self.job.remaining() * 1000) + 1, 2**31 - 1)
        self._run(
            *('format', namespace, '--force', f'--ses={2 if crypto else 1}'),
            f'--lbaf={size & 0xF | size >> 1 & 0x30}',
            f'--timeout={limit}',
        )

    def start_sanitize(self, action: int) -> None:
        self._run('sanitize', f'--sanact={action}')

    def sanitize_status(self) -> tuple[Sanitize, int]:
        """Return the state and the action of the latest sanitize."""
        (log,) = self._json('sanitize-log').values()
        code = re.match(r'\((\d)\)', log['sstat']['status'])
        if not code:
            raise base.Failed(
                Reason.of(Code.SANITIZE_LOG_UNREADABLE, log=str(log))
            )
        return Sanitize(int(code[1])), log['cdw10_info'] & 0b111

    def identity(self) -> nvme_pages.Identity:
        return nvme_pages.Identity.parse(self._page('id-ctrl'))

    def smart(self) -> nvme_pages.Health:
        return nvme_pages.Health.parse(self._page('smart-log'))

    def firmware(self) -> nvme_pages.Firmware:
        return nvme_pages.Firmware.parse(self._page('fw-log'))

    def _page(self, command: str) -> bytes:
        return self.job.run_binary(
            *(PROGRAM, command, str(users.DEV / self.name)),
            '--output-format=binary',
            name=f'{PROGRAM} {command}',
        )

    def _json(self, command: str, *options: str) -> Any:
        output = self._run(command, *options, '--output-format=json')
        try:
            return json.loads(output)
        except ValueError:
            raise base.Failed(
                Reason.of(
                    Code.NOT_JSON,
                    program=f'{PROGRAM} {command}',
                    output=repr(output[:80]),
                )
            ) from None

    def _run(self, command: str, *options: str) -> str:
        device = str(users.DEV / self.name)
        return self.job.run(
            PROGRAM, command, device, *options, name=f'{PROGRAM} {command}'
        )
