"""The entry point through which tempest finds the tests."""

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

    def get_opt_lists(self) -> list[tuple[str, list[cfg.BoolOpt]]]:
        return [(config.GROUP.name, config.OPTIONS)]
