"""The virt driver: ``compute_driver = outfitter.LibvirtDriver``."""

from nova.virt.libvirt import driver


class LibvirtDriver(driver.LibvirtDriver):
    """Nova's libvirt driver, under a name that plain nova-compute lacks."""
