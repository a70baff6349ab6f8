---
features:
  - |
    With ``debug = true``, Ironic's conductor logs which trait led to which
    deploy template, where each step of a plan came from, and why a step was
    left out.
upgrade:
  - |
    ``outfitter-ironic-dbsync upgrade`` replaces the sentences in the records
    of deploys with codes. Until a conductor is upgraded, it shows those
    deploys without their steps' notes and without ``It was stopped.``
  - |
    Both routes for deploy templates, and a node's provision state, answer 400
    to a body with ``NaN``, ``Infinity``, half of a surrogate pair, an integer
    of more than 32 digits, or nesting more than 32 deep. A template's name,
    an alias and a deploy step's name cannot have a control character. A
    template that is already stored with one of these still opens, with ``NaN``
    and ``Infinity`` shown as strings. Correct the value in the next change to
    that field. A step whose arguments are nested 200 deep is not deployed.
fixes:
  - |
    Malformed JSON, a patch whose path leads into a string or a number, and a
    provision request with a malformed step get 400 from Ironic, not 500. A
    template that patches had nested too deeply can be changed again.
  - |
    Over JSON-RPC, a conductor without Outfitter's hook is reported as such,
    with 400 and not 500.
security:
  - |
    Ironic's refusal of a patch that does not apply, or of a template or a step
    of the wrong type, quoted the request's passwords. With ``debug = true``
    the API also logged them. Change any such password that is in its log.
