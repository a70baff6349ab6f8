"""An NVMe controller, through nvme-cli.

Every command is sent with ``nvme admin-passthru``, which is the same from
version 2.3 to 3. The commands that have names of their own are not:

* ``sanitize-log`` has other JSON in 2.8, and text after its binary in 2.3.
* ``list-ctrl`` prints nothing in binary in 2.16, and ``list-ns`` never does.
* ``format`` ignores ``--timeout`` in 2.16, so the kernel resets a slow drive.
* Version 3 renames most of them, and can be built without the old names.
"""

import dataclasses
import enum
import re
import shutil
import tempfile

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

PROGRAM = 'nvme'
ALL_NAMESPACES = 0xFFFFFFFF
#: A list of namespaces that has this many may be incomplete.
LIST_LENGTH = 1024

_STATUS = re.compile(r'NVMe status: .*\((0x[0-9a-f]+)\)')


class _Command(enum.Enum):
    """An admin command: its opcode and its dword 10."""

    IDENTIFY_NAMESPACE = 0x06, 0x00
    IDENTIFY_CONTROLLER = 0x06, 0x01
    LIST_ATTACHED_NAMESPACES = 0x06, 0x02
    LIST_ALLOCATED_NAMESPACES = 0x06, 0x10
    IDENTIFY_ALLOCATED_NAMESPACE = 0x06, 0x11
    LIST_CONTROLLERS_OF_NAMESPACE = 0x06, 0x12
    LIST_CONTROLLERS = 0x06, 0x13
    LIST_GRANULARITIES = 0x06, 0x16
    GET_HEALTH_LOG = 0x02, 0x02
    GET_FIRMWARE_LOG = 0x02, 0x03
    GET_SANITIZE_LOG = 0x02, 0x81
    CREATE_NAMESPACE = 0x0D, 0
    DELETE_NAMESPACE = 0x0D, 1
    ATTACH_NAMESPACE = 0x15, 0
    DETACH_NAMESPACE = 0x15, 1
    FORMAT = 0x80, 0
    SANITIZE = 0x84, 0

    def __str__(self) -> str:
        return f'{PROGRAM} ({self.name.lower().replace("_", " ")})'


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
        page = self._identify(_Command.IDENTIFY_CONTROLLER)
        return nvme_pages.Identity.parse(page)

    def health(self) -> nvme_pages.Health:
        return nvme_pages.Health.parse(self._log(_Command.GET_HEALTH_LOG))

    def firmware(self) -> nvme_pages.Firmware:
        return nvme_pages.Firmware.parse(self._log(_Command.GET_FIRMWARE_LOG))

    def controllers(self, nsid: int = 0) -> set[int]:
        """Return the drive's controllers, or those that have a namespace."""
        command = (
            _Command.LIST_CONTROLLERS_OF_NAMESPACE
            if nsid
            else _Command.LIST_CONTROLLERS
        )
        return nvme_pages.controller_ids(self._identify(command, nsid))

    def namespace_ids(self, detached_too: bool = False) -> set[int]:
        command = (
            _Command.LIST_ALLOCATED_NAMESPACES
            if detached_too
            else _Command.LIST_ATTACHED_NAMESPACES
        )
        found = nvme_pages.namespace_ids(self._identify(command))
        if len(found) >= LIST_LENGTH:
            raise base.Unfit(
                Reason.of(Code.TOO_MANY_NAMESPACES, count=LIST_LENGTH)
            )
        return found

    def namespace(self, nsid: int, attached: bool) -> nvme_pages.Namespace:
        command = (
            _Command.IDENTIFY_NAMESPACE
            if attached
            else _Command.IDENTIFY_ALLOCATED_NAMESPACE
        )
        return nvme_pages.Namespace.parse(self._identify(command, nsid))

    def plain_format(self) -> nvme_pages.Format:
        page = self._identify(_Command.IDENTIFY_NAMESPACE, ALL_NAMESPACES)
        return nvme_pages.plain_format(page)

    def granularity(self, lba_format: nvme_pages.Format) -> int:
        page = self._identify(_Command.LIST_GRANULARITIES)
        return nvme_pages.granularity(page, lba_format)

    def create(self, namespace: nvme_pages.Namespace) -> None:
        self._write(
            _Command.CREATE_NAMESPACE, 0, namespace.page(), self._timeout()
        )

    def delete(self, nsid: int) -> None:
        self._send(_Command.DELETE_NAMESPACE, nsid, self._timeout())

    def attach(self, nsid: int, controller_id: int) -> None:
        page = nvme_pages.controller_list(controller_id)
        self._write(_Command.ATTACH_NAMESPACE, nsid, page)

    def detach(self, nsid: int, controller_id: int) -> None:
        page = nvme_pages.controller_list(controller_id)
        self._write(_Command.DETACH_NAMESPACE, nsid, page)

    def rescan(self) -> None:
        self.job.run(
            PROGRAM, 'ns-rescan', self._device, name=f'{PROGRAM} ns-rescan'
        )

    def format(
        self, nsid: int, lba_format: nvme_pages.Format, crypto: bool
    ) -> None:
        bits = lba_format.command_dword(crypto)
        self._send(_Command.FORMAT, nsid, self._timeout(), bits=bits)

    def start_sanitize(self, action: int) -> None:
        self._send(_Command.SANITIZE, 0, bits=action)

    def await_sanitize(self) -> nvme_pages.Sanitize:
        """Return the status of the latest sanitize, once that has ended."""

        def ended() -> nvme_pages.Sanitize | None:
            page = self._log(_Command.GET_SANITIZE_LOG)
            log = nvme_pages.Sanitize.parse(page)
            running = log.state == nvme_pages.SanitizeState.RUNNING
            return None if running else log

        log = self.job.wait_for(ended)
        assert log, 'only the time limit ends the wait, and that raises'
        return log

    @property
    def _device(self) -> str:
        return str(users.DEV / self.name)

    def _timeout(self) -> str:
        """Return the option without which the kernel allows only a minute."""
        # It is in milliseconds, and has to fit in 31 bits.
        limit = min(int(self.job.remaining() * 1000) + 1, 2**31 - 1)
        return f'--timeout={limit}'

    def _identify(self, command: _Command, nsid: int = 0) -> bytes:
        return self._read(command, nsid, nvme_pages.PAGE_SIZE)

    def _log(self, command: _Command) -> bytes:
        last_dword = nvme_pages.LOG_SIZE // 4 - 1
        return self._read(
            command, ALL_NAMESPACES, nvme_pages.LOG_SIZE, bits=last_dword << 16
        )

    def _read(
        self, command: _Command, nsid: int, size: int, bits: int = 0
    ) -> bytes:
        options = ('--read', f'--data-len={size}', '--raw-binary')
        page = self._send(command, nsid, *options, bits=bits)
        if len(page) != size:
            raise base.Failed(
                Reason.of(
                    Code.WRONG_PAGE_SIZE,
                    program=str(command),
                    size=len(page),
                    expected=size,
                )
            )
        return page

    def _write(
        self, command: _Command, nsid: int, page: bytes, *options: str
    ) -> None:
        with tempfile.NamedTemporaryFile() as file:
            file.write(page)
            file.flush()
            self._send(
                *(command, nsid, '--write', f'--data-len={len(page)}'),
                *(f'--input-file={file.name}', *options),
            )

    def _send(
        self, command: _Command, nsid: int, *options: str, bits: int = 0
    ) -> bytes:
        """:param bits: What to add to the command's dword 10."""
        opcode, dword = command.value
        try:
            return self.job.run_binary(
                *(PROGRAM, 'admin-passthru', self._device),
                *(f'--opcode={opcode}', f'--namespace-id={nsid}'),
                *(f'--cdw10={dword | bits}', *options),
                name=str(command),
            )
        except base.Failed as exc:
            output = exc.reason.details.get('output', '')
            if status := _STATUS.search(output):
                # The higher bits only say whether to try again.
                raise Refused(exc.reason, int(status[1], 0) & 0x7FF) from None
            raise
