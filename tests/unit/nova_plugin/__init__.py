import os
from unittest import mock

# Before 2026.1, importing Nova's API would start eventlet in the middle of the
# run. The tests that need eventlet have a process of their own, and like every
# other program that a test starts, it does not inherit this choice.
with mock.patch.dict(os.environ, OS_NOVA_DISABLE_EVENTLET_PATCHING='true'):
    import nova.cmd  # isort: skip
    import nova.api.openstack  # noqa: F401
