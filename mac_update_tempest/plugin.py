"""The Tempest entry point. An import error here would stop Tempest for every other plugin."""

from pathlib import Path

from oslo_config import cfg
from tempest.test_discover import plugins

from mac_update_tempest import config


class MacUpdatePlugin(plugins.TempestPlugin):
    def load_tests(self) -> tuple[str, str]:
        package = Path(__file__).absolute().parent
        return str(package / "tests"), str(package.parent)

    def register_opts(self, conf: cfg.ConfigOpts) -> None:
        for group, options in config.list_opts():
            conf.register_group(group)
            conf.register_opts(options, group=group)

    def get_opt_lists(self) -> list[tuple[str, list[cfg.Opt]]]:
        return [(group.name, options) for group, options in config.list_opts()]
