---
features:
  - |
    From Outfitter API 1.5, ``GET /otu-devices`` has pages, and each device
    says whether it is erased, verified and retired. ``openstack otu device
    list`` has the column ``Erased``, and ``release`` warns of a device that is
    not erased. ``openstack otu device retire`` has the policy rule
    ``outfitter:otu-devices:retire``.
upgrade:
  - |
    At Outfitter API 1.5, a client of ``GET /otu-devices`` has to follow the
    ``next`` link, and may see the host status ``unknown`` and the device state
    ``retired``. ``OtuDevice.survey`` follows the link. Earlier API versions
    are unchanged.
  - |
    An API worker opens its own connections to a cell's database and RabbitMQ
    when it first serves ``/otu-devices`` or changes a device's tag there. It
    checks RabbitMQ with a message on the topic ``outfitter-queue-check``, which
    RabbitMQ counts as unroutable.
  - |
    Until a compute host is upgraded, it logs one ``UnsupportedVersion`` error
    for ``read_clock`` before each change that the API sends it. The change is
    still made.
fixes:
  - |
    A cell whose RabbitMQ or database cannot be reached no longer makes other
    cells' hosts ``unreachable``, leaks the API's threads, or keeps a request
    waiting. Its hosts are listed as ``unknown``, and a request for one of them
    gets 409 with ``outfitter.cell.unreachable``.
  - |
    A ``release``, a ``clean`` or a change of tag that waited for RabbitMQ is no
    longer carried out when RabbitMQ returns. A late ``release`` could return a
    device that another server had used in the meantime.
