"""The check that nobody else can be using a drive through another controller.

An erase reaches the namespaces of every controller of a drive's subsystem.
"""

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import nvme_cli
from nova_plugin.one_time_use.cleaners import nvme_pages
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason


def check_not_shared(
    controller: nvme_cli.Controller,
    identity: nvme_pages.Identity,
    second_port_unconnected: bool,
) -> None:
    """Raise Unfit if the drive may be in use through another controller.

    :param second_port_unconnected: The operator's word that no other host is
        wired to the drive. Whatever contradicts it still counts.
    """
    if not identity.may_share_subsystem:
        return
    try:
        others = controller.controllers() - {identity.controller_id}
    except nvme_cli.Refused as exc:
        raise base.Unfit(
            Reason.of(Code.SHARED_SUBSYSTEM, cause=exc.reason)
        ) from exc
    if identity.is_virtual_function or (
        len(others) > (1 if second_port_unconnected else 0)
    ):
        raise base.Unfit(Reason.of(Code.SHARED_SUBSYSTEM))
    if not others:
        return
    if address := _other_function(controller.job, identity.serial):
        raise base.Unfit(
            Reason.of(Code.OTHER_CONTROLLER_ON_HOST, address=address)
        )
    if identity.manages_namespaces:
        allocated = controller.namespace_ids(detached_too=True)
        for nsid in sorted(allocated - controller.namespace_ids()):
            if controller.controllers(nsid):
                raise base.Unfit(
                    Reason.of(Code.OTHER_CONTROLLER_HAS_NAMESPACE, nsid=nsid)
                )


def _other_function(job: base.Job, serial: str) -> str | None:
    """Return a PCI function of this host that may belong to the same drive."""
    own = job.function
    if virtual_functions := own.virtual_functions():
        return virtual_functions[0].address
    for folder in sorted(own.path.parent.iterdir()):
        other = sysfs.Function(folder.name)
        if other == own or not other.is_nvme:
            continue
        # A drive that a guest has shows no serial.
        found = other.nvme_serial or job.serials.get(other.address)
        if found == serial or (not found and other.model == own.model):
            return other.address
    return None
