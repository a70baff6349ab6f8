---
upgrade:
  - |
    Upgrade Nova's compute API and metadata API before the compute hosts. A host
    now stores version 2 of a server's device inventory, which has no copy of
    the tags. An earlier API ignores it, and serves upstream Nova's entries with
    no trusted address. Version 1 is still read, so nothing has to be converted.
  - |
    ``outfitter-udev`` writes version 2 of ``document.json``, whose ``origin``
    is a code. It migrates a file of version 1 by itself. The earlier tool
    cannot read version 2, so after a downgrade run ``outfitter-udev refresh``
    before the guest's next boot.
fixes:
  - |
    The metadata service takes each device tag from Nova's database, as the
    compute API does, so the two agree even if a host could not store a new
    inventory.
  - |
    A change of a device tag that the compute host does not answer in time gets
    409, not 500.
  - |
    Control characters in a device tag are escaped in error messages.
