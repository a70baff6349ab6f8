---
features:
  - |
    ``openstack flavor explain`` says which hosts could take a flavor, or why
    none can. ``openstack flavor capacity`` says how many more servers fit.
    Both need ``outfitter-nova-scheduler`` in place of ``nova-scheduler``.
  - |
    ``outfitter-flavor-lint`` checks flavor files with no cloud, and is also a
    pre-commit hook.
  - |
    ``openstack flavor validate`` has ``--image`` and ``--fail-on``, gives the
    line of each finding in a file, and counts the flavors. It advises on more
    keys that Nova ignores, and on counts that no host can have.
  - |
    ``/extra-specs`` has pages, from Outfitter API 1.5.
upgrade:
  - |
    A template in a flavor file no longer stops ``openstack flavor validate``.
    It is reported as ``unchecked``. To fail on one, as before, give
    ``--fail-on unchecked``.
  - |
    The rows of ``openstack flavor validate`` end with a new column,
    ``Unbootable``, and with ``File`` and ``Line`` if you give ``--file``. A
    script that reads the columns by position can choose them with ``-c``.
fixes:
  - |
    One bad value no longer hides the advice that does not depend on it.
  - |
    A flavor with many long extra specs no longer ends an audit with 413.
  - |
    A check of thousands of unknown keys no longer occupies an API worker for
    many seconds.
