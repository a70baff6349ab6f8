import os

# Nova chooses its concurrency mode on import. Its services default to threads,
# but its tests to eventlet.
os.environ.setdefault('OS_NOVA_DISABLE_EVENTLET_PATCHING', 'true')

import nova.tests.functional  # noqa: F401
