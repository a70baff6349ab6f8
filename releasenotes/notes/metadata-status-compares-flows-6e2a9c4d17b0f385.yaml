---
features:
  - |
    ``outfitter-metadata status`` compares every flow and every entry of the
    proxy's map with the stored records, and prints each one that is missing,
    wrong or stray. With ``--json`` each port has a list of ``faults``.
  - |
    With ``debug = true`` the Open vSwitch agent logs why a port gets no
    metadata, why a stored address is not trusted, and what it changes.
upgrade:
  - |
    ``outfitter-metadata status`` now also exits 1 for a wrong or stray flow or
    map entry. That includes the flows of an agent that still runs the previous
    release, so restart the agent after you install this one. Guests are served
    throughout the restart, and keep their Meta addresses.
