"""Reading what an NVMe drive says of itself, without changing the drive."""

import pathlib

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import binding
from nova_plugin.one_time_use.cleaners import nvme_cli
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

#: The seconds that the kernel gets to show a controller or a namespace.
KERNEL_TIMEOUT = 60


def inspect(job: base.Job) -> records.Drive:
    """Return a drive's model, firmware, wear and write counters.

    Without nvme-cli, only the model and the running firmware are known. The
    firmware slots are unknown after a sanitize that has failed. A drive on
    ``vfio-pci`` is bound to ``nvme`` meanwhile.

    :raises Unfit: If the device is not the NVMe drive that the ledger names.
    :raises Failed: If a guest has the drive, or it does not answer.
    """
    if not job.function.is_nvme:
        raise base.Unfit(Reason.of(Code.NOT_NVME))
    if job.function.driver != 'nvme' or not job.device.managed:
        # A change of driver would take the drive away from its user.
        users.check_unused(job.function)
    with binding.bound_to(job, 'nvme'):
        return read(job)


def read(job: base.Job) -> records.Drive:
    """Inspect a drive that is on the ``nvme`` driver, and never rebind it.

    A claim may take the drive meanwhile, which only makes this fail.
    """
    folder = await_controller(job)
    if not nvme_cli.is_installed():
        check_serial(job, job.function.nvme_serial)
        return records.Drive(
            model=sysfs.valid_serial(sysfs.read(folder / 'model')),
            firmware=sysfs.valid_serial(sysfs.read(folder / 'firmware_rev')),
        )
    controller = nvme_cli.Controller(job, folder.name)
    identity = controller.identify()
    check_serial(job, identity.serial)
    firmware, health = _firmware(controller), controller.health()
    return records.Drive(
        model=identity.model,
        firmware=identity.firmware,
        firmware_slots=firmware.slots if firmware else None,
        next_slot=firmware.next_slot if firmware else None,
        percent_used=health.percent_used,
        write_commands=health.write_commands,
        units_written=health.units_written,
    )


def _firmware(controller: nvme_cli.Controller) -> nvme_pages.Firmware | None:
    """Read the slots, which a drive refuses until a sanitize has succeeded."""
    try:
        return controller.firmware()
    except nvme_cli.Refused as exc:
        if exc.status not in (
            nvme_cli.Status.SANITIZE_FAILED,
            nvme_cli.Status.SANITIZE_IN_PROGRESS,
        ):
            raise
    if not controller.await_sanitize().has_succeeded:
        return None
    return controller.firmware()


def await_controller(job: base.Job) -> pathlib.Path:
    """Return the controller's folder in sysfs, once the kernel has it live."""
    folder = job.wait_for(lambda: job.function.live_controller, KERNEL_TIMEOUT)
    if not folder:
        raise base.Failed(Reason.of(Code.CONTROLLER_MISSING))
    return folder


def check_serial(job: base.Job, serial: str | None) -> None:
    """Note the drive's serial, and raise Unfit if the ledger has another."""
    if serial is None:
        return
    # The ledger records this serial, so that an operator can have a new drive
    # cleaned even if the compute service never sees its serial.
    job.serial = sysfs.valid_serial(serial)
    if job.device.serial not in (None, serial):
        raise base.Unfit(
            Reason.of(
                Code.WRONG_SERIAL, found=serial, expected=job.device.serial
            )
        )
