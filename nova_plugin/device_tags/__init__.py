"""Device tags: where each NIC and disk is, and what a guest is told of it.

Nova's database rows hold the tags. A compute host stores an inventory of where
the guest sees each device. ``listing`` joins the two, and ``rendering`` turns
the result into the ``devices`` list of the API, the metadata service and the
config drive.
"""
