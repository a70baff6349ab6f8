"""An NVMe controller, through nvme-cli.

The commands and options are those that every version from 2.3 to 3 has. Pages
are read in binary, because the JSON differs from one version to the next.
"""

import dataclasses
import enum
import json
import re
import shutil

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

PROGRAM = 'nvme'
ALL_NAMESPACES = 0xFFFFFFFF
#: A list of namespaces that has this many may be incomplete.
LIST_LENGTH = 1024

_FORMAT_OPCODE = 0x80
_STATUS = re.compile(r'\((0x[0-9a-f]+)\)$')


class Status(enum.IntEnum):
    """The type and the code of a drive's refusal."""

    INVALID_FIELD = 0x002
    SANITIZE_FAILED = 0x01C
    SANITIZE_IN_PROGRESS = 0x01D
    NAMESPACE_NOT_READY = 0x082
    FORMAT_IN_PROGRESS = 0x084
    INVALID_FORMAT = 0x10A
    INSUFFICIENT_CAPACITY = 0x115
    NO_FREE_IDENTIFIER = 0x116


class Refused(base.Failed):
    """The drive has answered a command with an error."""

    def __init__(self, reason: Reason, status: int) -> None:
        super().__init__(reason)
        self.status = status


def is_installed() -> bool:
    return shutil.which(PROGRAM, path=base.PATH) is not None


@dataclasses.dataclass(frozen=True)
class Controller:
    job: base.Job
    name: str

    def identify(self) -> nvme_pages.Identity:
        return nvme_pages.Identity.parse(self._identify('id-ctrl'))

    def health(self) -> nvme_pages.Health:
        return nvme_pages.Health.parse(self._log('smart-log'))

    def firmware(self) -> nvme_pages.Firmware:
        return nvme_pages.Firmware.parse(self._log('fw-log'))

    def controllers(self, nsid: int | None = None) -> set[int]:
        """Return the drive's controllers, or those that have a namespace."""
        options = [f'--namespace-id={nsid}'] if nsid else []
        return nvme_pages.controller_ids(self._identify('list-ctrl', *options))

    def namespace_ids(self, detached_too: bool = False) -> set[int]:
        # This command alone has no binary output.
        options = ['--all'] if detached_too else []
        output = self._run('list-ns', *options, '--output-format=json')
        try:
            found = {item['nsid'] for item in json.loads(output)['nsid_list']}
        except (KeyError, TypeError, ValueError):
            raise base.Failed(
                Reason.of(
                    Code.NOT_JSON,
                    program=f'{PROGRAM} list-ns',
                    output=repr(output[:80].decode(errors='replace')),
                )
            ) from None
        if len(found) >= LIST_LENGTH:
            raise base.Unfit(
                Reason.of(Code.TOO_MANY_NAMESPACES, count=LIST_LENGTH)
            )
        return found

    def namespace(self, nsid: int, attached: bool) -> nvme_pages.Namespace:
        options = [] if attached else ['--force']
        return nvme_pages.Namespace.parse(
            self._identify('id-ns', f'--namespace-id={nsid}', *options)
        )

    def plain_format(self) -> nvme_pages.Format:
        return nvme_pages.plain_format(
            self._identify('id-ns', f'--namespace-id={ALL_NAMESPACES}')
        )

    def granularity(self, lba_format: nvme_pages.Format) -> int:
        page = self._identify('id-ns-granularity')
        return nvme_pages.granularity(page, lba_format)

    def create(self, namespace: nvme_pages.Namespace) -> None:
        self._run(
            'create-ns',
            f'--nsze={namespace.blocks}',
            f'--ncap={namespace.capacity}',
            f'--flbas={namespace.format.flbas}',
            f'--dps={namespace.format.dps}',
            f'--nmic={namespace.shared:d}',
            self._timeout(),
        )

    def delete(self, nsid: int) -> None:
        self._run('delete-ns', f'--namespace-id={nsid}', self._timeout())

    def attach(self, nsid: int, controller_id: int) -> None:
        self._run(
            'attach-ns',
            *(f'--namespace-id={nsid}', f'--controllers={controller_id}'),
        )

    def detach(self, nsid: int, controller_id: int) -> None:
        self._run(
            'detach-ns',
            *(f'--namespace-id={nsid}', f'--controllers={controller_id}'),
        )

    def rescan(self) -> None:
        self._run('ns-rescan')

    def format(
        self, nsid: int, lba_format: nvme_pages.Format, crypto: bool
    ) -> None:
        # "nvme format" ignores --timeout in version 2.16, and the kernel would
        # then reset a drive that takes more than ten minutes.
        self._run(
            'admin-passthru',
            f'--opcode={_FORMAT_OPCODE}',
            f'--namespace-id={nsid}',
            f'--cdw10={lba_format.command_dword(crypto)}',
            self._timeout(),
            name='format',
        )

    def start_sanitize(self, action: int) -> None:
        self._run('sanitize', f'--sanact={action}')

    def await_sanitize(self) -> nvme_pages.Sanitize:
        """Return the status of the latest sanitize, once that has ended."""

        def ended() -> nvme_pages.Sanitize | None:
            log = nvme_pages.Sanitize.parse(self._log('sanitize-log'))
            running = log.state == nvme_pages.SanitizeState.RUNNING
            return None if running else log

        log = self.job.wait_for(ended)
        assert log, 'only the time limit ends the wait, and that raises'
        return log

    def _timeout(self) -> str:
        # It is in milliseconds, and has to fit in 31 bits.
        limit = min(int(self.job.remaining() * 1000) + 1, 2**31 - 1)
        return f'--timeout={limit}'

    def _identify(self, command: str, *options: str) -> bytes:
        return self._page(nvme_pages.IDENTIFY_SIZE, command, *options)

    def _log(self, command: str) -> bytes:
        return self._page(nvme_pages.LOG_SIZE, command)

    def _page(self, size: int, command: str, *options: str) -> bytes:
        page = self._run(command, *options, '--output-format=binary')
        if len(page) != size:
            raise base.Failed(
                Reason.of(
                    Code.WRONG_PAGE_SIZE,
                    program=f'{PROGRAM} {command}',
                    size=len(page),
                    expected=size,
                )
            )
        return page

    def _run(self, command: str, *options: str, name: str = '') -> bytes:
        try:
            return self.job.run_binary(
                *(PROGRAM, command, str(users.DEV / self.name), *options),
                name=f'{PROGRAM} {name or command}',
            )
        except base.Failed as exc:
            output = exc.reason.details.get('output', '')
            if status := _STATUS.search(output):
                # The higher bits only say whether to try again.
                raise Refused(exc.reason, int(status[1], 0) & 0x7FF) from None
            raise
