from ironic_plugin import compat

compat.choose_concurrency()
