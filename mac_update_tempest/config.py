"""The plugin's option groups: one table for Tempest's two hooks and for the sample file."""

from oslo_config import cfg

from mac_update_tempest.options import api, cloud, dataplane, hardware, model, netboot


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [
        (
            cfg.OptGroup("mac_update", "MAC update tests"),
            [*cloud.OPTIONS, *api.OPTIONS, *model.OPTIONS, *dataplane.OPTIONS],
        ),
        (
            cfg.OptGroup("mac_update_feature_enabled", "What the cloud under test has"),
            [*cloud.FEATURES, *api.FEATURES, *dataplane.FEATURES],
        ),
        (
            cfg.OptGroup("mac_update_hil", "Tests that swap a server's NIC"),
            [*hardware.OPTIONS, *netboot.OPTIONS],
        ),
    ]
