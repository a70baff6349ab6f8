---
features:
  - |
    A deploy template keeps its ``description``. Outfitter API 1.5 shows it, and
    ``openstack baremetal deploy template create`` and ``set`` take
    ``--description``.
upgrade:
  - |
    Run ``outfitter-ironic-dbsync upgrade``, which adds two tables, and then
    restart Ironic's conductors before its API. The previous release keeps
    working with the new tables.
  - |
    Templates that are requested together can no longer give one step different
    arguments, except ``bios.apply_configuration``, ``raid.apply_configuration``
    and ``deploy.inject_files``. If the repeats of another step add up, list it
    in the conductors' ``[outfitter] additive_steps``.
  - |
    Deleting or renaming a deploy template, or removing an alias, gets 409 while
    nodes have that trait. Have scripts run ``openstack baremetal deploy template
    disable`` first.
  - |
    A deploy puts back the BIOS settings that the node's earlier deploys changed,
    which costs a reboot. If you ran a template once to set a value for good, set
    it by manual cleaning instead. What deploys changed before this upgrade was
    not recorded: check those nodes once, since their present values count as the
    original ones.
  - |
    On Redfish, ``raid.apply_configuration`` now makes every volume that it lists,
    and **deletes the existing volumes** if it has ``delete_existing: true``.
    Before upgrading, remove that argument from templates whose nodes must keep
    their volumes. ``create_nonroot_volumes: false`` makes only the root volume.
  - |
    With an agent, a RAID step that deletes volumes is refused at a priority
    below 81, where it could erase the image. The agent's
    ``raid.apply_configuration`` deletes by default. Raise the step's priority,
    or give it ``delete_existing: false``.
  - |
    A user's RAID step needs the ``baremetal:step:execute:`` policy of each step
    that runs for it, and none of those may be in ``[api] disallow_deploy_steps``.
    A template's ``delete_existing`` on Redfish is refused if
    ``raid.delete_configuration`` is disallowed.
  - |
    A template that has ``******`` stored as a secret is no longer deployed, and
    fails the validation of the nodes that have its trait. ``openstack baremetal
    deploy plan show`` names it. Write its steps again with the secret, and check
    the BIOS password of the nodes that ran it.
security:
  - |
    BIOS passwords in deploy steps were shown by ``/v1/deploy_templates``, in a
    node's ``deploy_step``, ``driver_internal_info``, ``last_error``, history and
    BIOS settings, in notifications and in the conductor's log. They are now
    masked. Change any that a reader or a lessee may have seen.
fixes:
  - |
    Steps that are read and written back keep their secrets, and of two
    overlapping changes to one field of a deploy template, the second gets 409.
  - |
    ``deploy plan show --last`` records a take-over and an adoption. A deploy
    whose record is lost fails, where it used to read the templates again.
  - |
    A ``baremetal:step:execute:`` rule in the policy file is enforced, where
    Ironic answered 500.
  - |
    After a deploy was stopped during a Redfish BIOS step, the node's next BIOS
    step applied nothing.
