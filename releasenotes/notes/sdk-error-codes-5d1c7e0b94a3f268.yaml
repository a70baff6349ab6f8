---
features:
  - |
    From Outfitter API 1.5, each 4xx has a stable ``error_code`` beside the
    service's own fault. The API reference lists the codes.
  - |
    With ``debug = true``, each service logs the plugins' decisions, such as why
    a claim passed over a device or why a port gets no metadata.
  - |
    The SDK's exceptions have the API's stable code as ``error_code``, or None
    from a cloud without Outfitter API 1.5. The SDK uses the newest API version
    that both it and the cloud have. The manual's page "Python interface" lists
    the names that a program may rely on.
upgrade:
  - |
    ``openstack flavor validate --file`` reads the encodings that PyYAML reads:
    UTF-8, and UTF-16 with a byte order mark. It refuses UTF-32, UTF-16 without
    the mark, and JSON with a tab before its first bracket or on a line after
    its last. Save such a file as UTF-8, without those tabs.
fixes:
  - |
    Outfitter's routes in Nova answer 400, not 500, to JSON that is nested too
    deeply and to a body or URL that is not UTF-8.
  - |
    A flavor file, or the ``--steps`` or ``--extra`` of a deploy template, gets
    a clear error for a very long number, half of a surrogate pair or deep
    nesting. A file of steps may be in UTF-16, or be JSON indented with tabs.
  - |
    The commands escape control characters, such as those of a device's tag, in
    their error messages.
