"""The entry point through which tempest finds the tests."""

from collections.abc import Sequence
import pathlib

from oslo_config import cfg
from tempest.test_discover import plugins

from tempest_plugin import config


class OutfitterTempestPlugin(plugins.TempestPlugin):
    def load_tests(self) -> tuple[str, str]:
        package = pathlib.Path(__file__).resolve().parent
        return str(package / 'tests'), str(package.parent)

    def register_opts(self, conf: cfg.ConfigOpts) -> None:
        conf.register_opts(config.OPTIONS, config.GROUP)
        conf.register_opts(config.SETTINGS, config.SETTINGS_GROUP)

    def get_opt_lists(self) -> list[tuple[str, Sequence[cfg.Opt]]]:
        return [
            (config.GROUP.name, config.OPTIONS),
            (config.SETTINGS_GROUP.name, config.SETTINGS),
        ]
