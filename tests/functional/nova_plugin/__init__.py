import os

from nova_plugin import compat

# Nova chooses its concurrency mode on import. The tests use the default of
# nova-compute, while Nova's own tests always default to eventlet.
if compat.COMPUTE_DEFAULTS_TO_THREADS:
    os.environ.setdefault('OS_NOVA_DISABLE_EVENTLET_PATCHING', 'true')

# Which of these makes the choice depends on the release.
import nova.cmd
import nova.tests.functional  # noqa: F401
