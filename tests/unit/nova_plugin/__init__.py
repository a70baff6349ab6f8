import os

# Before 2026.1, importing a module of Nova's API would start eventlet in the
# middle of the run. The tests that need eventlet have a process of their own.
os.environ['OS_NOVA_DISABLE_EVENTLET_PATCHING'] = 'true'

# In 2025.2 this chooses oslo.service's backend, which can be done only once.
import nova.cmd  # noqa: F401
