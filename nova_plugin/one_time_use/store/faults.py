"""The ways in which a ledger fails."""

import pathlib


class LedgerError(Exception):
    """The ledger could not be used just now. Nothing was changed."""


class Unreadable(LedgerError):
    """The ledger is known to be damaged, or gone, or in a later format."""


class NotUpgraded(LedgerError):
    """The ledger is in an earlier format, until the compute service starts."""


def unusable(folder: pathlib.Path, cause: object) -> LedgerError:
    return LedgerError(
        f'The ledger in {folder} cannot be used: {str(cause) or repr(cause)}.'
    )


def unreadable(folder: pathlib.Path, cause: object) -> Unreadable:
    return Unreadable(
        f'The ledger of one_time_use devices in {folder} cannot be read: '
        f'{cause}. If it cannot be repaired, move that folder away and leave '
        f'[outfitter] quarantine_new_devices at true. Devices that are not '
        f'known to be clean then wait for you.'
    )
