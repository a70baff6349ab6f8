---
features:
  - |
    With ``debug = true``, Nova's API logs which validation mode each request
    gets and why, which definition applies to each extra spec, and which of an
    entry point's definitions are outranked.
upgrade:
  - |
    Outfitter needs ``psutil`` wherever it is installed, not only with the
    ``nova`` extra. pip installs it; add it if you build your own packages.
  - |
    POST and PUT of ``os-extra_specs`` refuse a JSON number that is not finite
    or has over 32 digits, in every validation mode. Send it as a string.
fixes:
  - |
    An extra spec value that Nova's database cannot hold, such as one with a
    character beyond U+FFFF, gets 400 in every validation mode.
  - |
    ``outfitter-status`` reads an abbreviated ``--config-file`` or
    ``--config-dir`` as the services do, and reports a deeply nested
    ``[pci] device_spec`` without a traceback.
