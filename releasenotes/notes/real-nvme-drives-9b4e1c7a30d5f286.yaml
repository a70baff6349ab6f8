---
features:
  - |
    The ``nvme`` cleaner erases a dual-port drive if its profile sets
    ``nvme_second_port_unconnected``. Without that option, such a drive is
    quarantined as before.
upgrade:
  - |
    A worn or failing drive is now quarantined with the reason code
    ``erased-worn-out``, ``erased-with-warning``, ``unerased-worn-out`` or
    ``unerased-with-warning``. A drive that an earlier release quarantined as
    ``worn-out`` or ``critical-warning`` may not have been erased. Run
    ``openstack otu device clean`` on it before you release it or remove it.
  - |
    A secure format used to turn a namespace's protection information off, and
    to reset its metadata setting. It now keeps both. If you rely on them,
    format the drives that were cleaned by ``secure-format`` once more with
    your settings.
  - |
    The cleaner now runs only ``nvme admin-passthru`` and ``nvme ns-rescan``.
    Change any rule that limits it to other commands of nvme-cli.
fixes:
  - |
    The ``nvme`` cleaner works with nvme-cli 2.3 to 3. With 2.7 and 2.8, which
    Ubuntu 24.04 has, every sanitize failed.
  - |
    A drive without sanitize is no longer quarantined because it has a little
    capacity that no namespace can have, has as many namespaces as it can, or
    refuses a namespace of exactly its free capacity. The cleaner erases all
    the capacity that it can reach, and records how much it could not.
  - |
    An erase that fails or runs out of time no longer leaves a temporary
    namespace on the drive.
