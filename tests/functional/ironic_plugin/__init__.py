# Ironic chooses its concurrency mode on this import, which has to be first.
import ironic.command  # noqa: F401
