"""What runs inside nova-scheduler: explaining a flavor, and counting its room.

Only the scheduler's process has the scheduler's settings and the site's own
filters. Nothing here claims a resource or changes how a server is scheduled.
"""
