"""A simulated NVMe controller, which answers admin commands.

It follows the NVMe base specification, and public reports of real drives. It
knows which ranges of its medium hold a tenant's data. A small file stands for
the blocks of each namespace, whatever its size.
"""

import dataclasses
import itertools
import os
import pathlib
import struct

SECRET = b'a secret'
FILE_SIZE = 1 << 17
ALL = 0xFFFFFFFF
GIB = 1 << 30

OPCODES = {
    0x02: 'log',
    0x06: 'identify',
    0x0D: 'manage',
    0x15: 'attach',
    0x80: 'format',
    0x84: 'sanitize',
}
STATUSES = {
    'Invalid Command Opcode': 0x001,
    'Invalid Field in Command': 0x002,
    'Internal Error': 0x006,
    'Invalid Namespace or Format': 0x00B,
    'Sanitize Failed': 0x01C,
    'Sanitize In Progress': 0x01D,
    'Format In Progress': 0x084,
    'Invalid Log Page': 0x109,
    'Invalid Format': 0x10A,
    'Namespace Insufficient Capacity': 0x115,
    'Namespace Identifier Unavailable': 0x116,
    'Namespace Already Attached': 0x118,
    'Namespace Is Private': 0x119,
    'Namespace Not Attached': 0x11A,
    'Controller List Invalid': 0x11C,
}
_DO_NOT_RETRY = 0x4000
_RUNNING, _FAILED = 2, 3
# Tests poll without a pause, so a wait that never ends has to be cut short.
_COMMAND_LIMIT = 5000
# The size of the metadata and the power of two of the block. The first is not
# supported, and the last needs the upper bits of an index.
_FORMATS = [(0, 0), (8, 9), (0, 12), (0, 9), *[(8, 12)] * 14]


class Error(Exception):
    """The status with which a command fails."""

    def __init__(self, text):
        self.status = STATUSES[text] | _DO_NOT_RETRY
        super().__init__(text)


def require(condition, status):
    if not condition:
        raise Error(status)


def _page(size, *fields):
    page = bytearray(size)
    for offset, layout, *values in fields:
        struct.pack_into(f'<{layout}', page, offset, *values)
    return bytes(page)


def _block_size(flbas):
    index = flbas & 0xF | flbas >> 1 & 0x30
    require(0 < index < len(_FORMATS), 'Invalid Format')
    return 1 << _FORMATS[index][1]


@dataclasses.dataclass
class Namespace:
    size: int
    flbas: int = 2
    dps: int = 0
    nmic: int = 0
    #: The controllers that have it attached. None stands for the drive's own.
    controllers: set | None = None
    #: Its place on the medium. None stands for the first that is free.
    start: int | None = None
    #: What it takes up, after rounding.
    length: int = 0
    #: The bytes that a thin namespace can hold.
    capacity: int | None = None
    file: pathlib.Path | None = None
    #: Stands for the identifiers by which the kernel recognizes it.
    identifier: int = 0


@dataclasses.dataclass
class Controller:
    folder: pathlib.Path
    serial: str

    # The fields of Identify Controller and of the logs.
    model: str = 'Simulated drive'
    firmware: str = '1.0'
    cntlid: int = 5
    cmic: int = 0
    oacs: int = 0b1110
    oncs: int = 0b1000
    fna: int = 0
    sanicap: int = 0b111
    nn: int = 32
    tnvmcap: int = 2000 * GIB
    slots: tuple = ('1.0',)
    active_slot: int = 1
    next_slot: int = 0
    critical_warning: int = 0
    percent_used: int = 3
    write_commands: int = 100
    units_written: int = 10
    other_controllers: tuple = ()

    #: Bytes that count as unallocated, but that no namespace can have. An
    #: Intel P4510 has 17 MB of them as it is shipped.
    reserved: int = 0
    #: What a namespace takes up is rounded up to a multiple of this.
    granule: int = 1
    #: A size that is no multiple of this is refused.
    alignment: int = 1
    reports_alignment: bool = False
    #: A new namespace needs this much more room than its size.
    headroom: int = 0

    #: The states that the sanitize log goes through, one for each reading.
    sanitize_states: list = dataclasses.field(default_factory=lambda: [0])
    sanitize_action: int = 0
    #: The state in which a sanitize ends. With None, it never begins.
    sanitize_outcome: int | None = 1
    #: How many commands are refused because a format is still going on.
    formatting: int = 0
    #: Namespaces whose data survives an erase that reports success.
    stubborn: tuple = ()
    #: The commands that fail, each with its status.
    refuses: dict = dataclasses.field(default_factory=dict)

    def __post_init__(self):
        self.namespaces = {}
        #: The commands that have changed the drive.
        self.done = []
        #: The milliseconds that the latest format was given.
        self.format_timeout = None
        #: The ranges that hold a tenant's data: at first, all that can.
        self.dirty = [(0, self.tnvmcap - self.reserved)]
        self._numbers = itertools.count(1)
        self._commands = itertools.count()
        self._contents = {}

    def add(self, nsid, namespace):
        length = namespace.capacity or namespace.size
        namespace.length = length + -length % self.granule
        if namespace.start is None:
            namespace.start = self._find_room(namespace.length)
        given = namespace.controllers
        namespace.controllers = {self.cntlid} if given is None else set(given)
        namespace.identifier = next(self._numbers)
        namespace.file = self.folder / f'namespace{namespace.identifier}'
        end = namespace.start + namespace.length
        is_dirty = any(
            low < end and namespace.start < high for low, high in self.dirty
        )
        self._store(namespace, SECRET if is_dirty else b'\0')
        self.namespaces[nsid] = namespace

    def attached(self):
        return {
            nsid: namespace
            for nsid, namespace in self.namespaces.items()
            if self.cntlid in namespace.controllers
        }

    def write_zeroes(self, namespace):
        namespace.file.write_bytes(bytes(FILE_SIZE))
        self._forget(namespace.start, namespace.start + namespace.size)

    def execute(self, opcode, nsid=0, cdw10=0, data=b'', timeout=0):
        """Return the data and the result of a command.

        :raises Error:
        """
        assert next(self._commands) < _COMMAND_LIMIT, 'an endless loop'
        command = OPCODES.get(opcode)
        require(command, 'Invalid Command Opcode')
        self._count_writes()
        if command in self.refuses:
            raise Error(self.refuses[command])
        self._check_not_busy(command, cdw10)
        if command == 'identify':
            return self._identify(cdw10 & 0xFF, nsid), 0
        if command == 'log':
            length = 4 * ((cdw10 >> 16) + 1)
            return self._log(cdw10 & 0xFF)[:length], 0
        if command == 'format':
            self.format_timeout = timeout
        result = getattr(self, f'_{command}')(nsid, cdw10, data)
        return b'', result or 0

    def _check_not_busy(self, command, cdw10):
        if command == 'identify' or (
            command == 'log' and cdw10 & 0xFF in (0x02, 0x81)
        ):
            return
        if self.formatting:
            self.formatting -= 1
            raise Error('Format In Progress')
        state = self.sanitize_states[0]
        require(state != _RUNNING, 'Sanitize In Progress')
        require(state != _FAILED or command == 'sanitize', 'Sanitize Failed')

    def _identify(self, cns, nsid):
        if cns >= 0x10:
            require(self.oacs & 0b1000, 'Invalid Field in Command')
        if cns == 0x01:
            return self._identify_controller()
        if cns in (0x00, 0x11):
            return self._identify_namespace(cns, nsid)
        if cns in (0x02, 0x10):
            found = self.namespaces if cns == 0x10 else self.attached()
            ids = sorted(number for number in found if number > nsid)
            return _page(4096, (0, f'{len(ids)}I', *ids))
        if cns in (0x12, 0x13):
            ids = {self.cntlid, *self.other_controllers}
            if cns == 0x12:
                ids = self._namespace(nsid).controllers
            return _page(4096, (0, f'H{len(ids)}H', len(ids), *sorted(ids)))
        require(
            cns == 0x16 and self.reports_alignment, 'Invalid Field in Command'
        )
        return _page(4096, (32, 'QQ', self.alignment, self.alignment))

    def _identify_controller(self):
        taken = sum(item.length for item in self.namespaces.values())
        text = f'{self.serial:20}{self.model:40}{self.firmware:8}'
        return _page(
            4096,
            (4, '68s', text.encode()),
            (76, 'BxH', self.cmic, self.cntlid),
            (96, 'I', self.reports_alignment << 7),
            (256, 'H', self.oacs),
            (280, 'Q8xQ', self.tnvmcap, self.tnvmcap - taken),
            (328, 'I', self.sanicap),
            (516, 'IH2xB', self.nn, self.oncs, self.fna),
        )

    def _identify_namespace(self, cns, nsid):
        formats = [
            (25, 'B', len(_FORMATS) - 1),
            *(
                (128 + 4 * index, 'HB', *entry)
                for index, entry in enumerate(_FORMATS)
            ),
        ]
        if nsid == ALL and cns == 0 and self.oacs & 0b1000:
            return _page(4096, *formats)
        require(0 < nsid <= self.nn, 'Invalid Namespace or Format')
        found = (self.namespaces if cns else self.attached()).get(nsid)
        if not found:
            return bytes(4096)
        block_size = _block_size(found.flbas)
        return _page(
            4096,
            (0, 'Q', found.size // block_size),
            (8, 'Q', (found.capacity or found.size) // block_size),
            (26, 'B2xBB', found.flbas, found.dps, found.nmic),
            (48, 'Q', found.length),
            *formats,
        )

    def _log(self, identifier):
        if identifier == 0x02:
            return _page(
                512,
                (0, 'BH2xB', self.critical_warning, 310, self.percent_used),
                (48, 'Q24xQ', self.units_written, self.write_commands),
            )
        if identifier == 0x03:
            slots = b''.join(
                f'{slot:8}'.encode() if slot else bytes(8)
                for slot in self.slots
            )
            active = self.active_slot | self.next_slot << 4
            return _page(512, (0, 'B7x56s', active, slots))
        require(identifier == 0x81 and self.sanicap, 'Invalid Log Page')
        states = self.sanitize_states
        state = states.pop(0) if states[1:] else states[0]
        # Bit 8 says that nothing has been written since.
        status = state | (state in (1, 4)) << 8
        return _page(512, (0, 'HHI', 0xFFFF, status, self.sanitize_action))

    def _manage(self, nsid, cdw10, data):
        require(self.oacs & 0b1000, 'Invalid Command Opcode')
        if cdw10 & 0xF:
            self._namespace(nsid).file.unlink()
            del self.namespaces[nsid]
            self.done.append('delete')
            return None
        blocks, capacity, flbas, dps, nmic = struct.unpack_from(
            '<QQ10xB2xBB', data
        )
        block_size = _block_size(flbas)
        self._check_protection(flbas, dps)
        require(0 < capacity <= blocks, 'Invalid Field in Command')
        require(not blocks * block_size % self.alignment, 'Invalid Format')
        if self.fna & 0b1:
            for other in self.namespaces.values():
                same = (other.flbas, other.dps) == (flbas, dps)
                require(same, 'Invalid Format')
        free = set(range(1, self.nn + 1)) - set(self.namespaces)
        require(free, 'Namespace Identifier Unavailable')
        self._find_room(capacity * block_size + self.headroom)
        namespace = Namespace(blocks * block_size, flbas, dps, nmic, set())
        if capacity < blocks:
            namespace.capacity = capacity * block_size
        self.add(min(free), namespace)
        self.done.append('create')
        return min(free)

    def _attach(self, nsid, cdw10, data):
        require(self.oacs & 0b1000, 'Invalid Command Opcode')
        namespace = self._namespace(nsid)
        count, first = struct.unpack_from('<HH', data)
        require((count, first) == (1, self.cntlid), 'Controller List Invalid')
        is_attached = self.cntlid in namespace.controllers
        if cdw10 & 0xF:
            require(is_attached, 'Namespace Not Attached')
            namespace.controllers.remove(self.cntlid)
            self.done.append('detach')
            return
        require(not is_attached, 'Namespace Already Attached')
        is_free = namespace.nmic or not namespace.controllers
        require(is_free, 'Namespace Is Private')
        namespace.controllers.add(self.cntlid)
        self.done.append('attach')

    def _format(self, nsid, cdw10, data):
        require(self.oacs & 0b10, 'Invalid Command Opcode')
        flbas = cdw10 & 0x1F | (cdw10 >> 12 & 0b11) << 5
        dps, erase = cdw10 >> 5 & 0xF, cdw10 >> 9 & 0b111
        self._check_protection(flbas, dps)
        allowed = (0, 1, 2) if self.fna & 0b100 else (0, 1)
        require(erase in allowed, 'Invalid Field in Command')
        if nsid == ALL:
            require(not self.fna & 0b1000, 'Invalid Field in Command')
            scope = self.attached()
        else:
            # Some drives whose format applies to all namespaces insist on it.
            require(not self.fna & 0b1, 'Invalid Namespace or Format')
            require(nsid in self.attached(), 'Invalid Namespace or Format')
            scope = {nsid: self.namespaces[nsid]}
        for number, namespace in scope.items():
            namespace.flbas, namespace.dps = flbas, dps
            if erase:
                self._erase(number)
        self.done.append(f'format ses={erase}')

    def _sanitize(self, nsid, cdw10, data):
        require(self.sanicap, 'Invalid Command Opcode')
        action = cdw10 & 0b111
        needs = {2: 0b10, 3: 0b100, 4: 0b1}.get(action, 0)
        require(self.sanicap & needs, 'Invalid Field in Command')
        self.done.append(f'sanitize sanact={action}')
        if self.sanitize_outcome is None:
            return
        self.sanitize_states = [_RUNNING, self.sanitize_outcome]
        self.sanitize_action = action
        if self.sanitize_outcome in (1, 4):
            for number in self.namespaces:
                self._erase(number)
            if not self.stubborn:
                self.dirty = []

    def _erase(self, nsid):
        if nsid not in self.stubborn:
            namespace = self.namespaces[nsid]
            # After a change of key, a drive reads as noise.
            self._store(namespace, os.urandom(FILE_SIZE))
            self._forget(namespace.start, namespace.start + namespace.length)
            namespace.identifier = next(self._numbers)

    def _check_protection(self, flbas, dps):
        _block_size(flbas)
        metadata, _ = _FORMATS[flbas & 0xF | flbas >> 1 & 0x30]
        require(metadata or not dps & 0b111, 'Invalid Format')

    def _namespace(self, nsid):
        require(nsid in self.namespaces, 'Invalid Field in Command')
        return self.namespaces[nsid]

    def _find_room(self, length):
        """Return the start of the first gap that is long enough."""
        start = 0
        taken = [
            (item.start, item.length) for item in self.namespaces.values()
        ]
        for end, size in [*sorted(taken), (self.tnvmcap - self.reserved, 0)]:
            if end - start >= length:
                return start
            start = end + size
        raise Error('Namespace Insufficient Capacity')

    def _forget(self, start, end):
        self.dirty = [
            (low, high)
            for first, last in self.dirty
            for low, high in (
                (first, min(last, start)),
                (max(first, end), last),
            )
            if low < high
        ]

    def _store(self, namespace, pattern):
        content = pattern * (FILE_SIZE // len(pattern))
        namespace.file.write_bytes(content)
        self._contents[namespace.file] = content

    def _count_writes(self):
        for namespace in self.namespaces.values():
            content = namespace.file.read_bytes()
            if content != self._contents[namespace.file]:
                self._contents[namespace.file] = content
                self.write_commands += 1
                self.units_written += 1
