"""Options that describe the cloud under test."""

from oslo_config import cfg

OPTIONS = [
    cfg.StrOpt(
        "release",
        regex=r"^\d{4}\.[12]$",
        help="The cloud's OpenStack release, such as 2025.2. It decides which known deviations "
        "are tolerated. The default is the newest release that this plugin knows.",
    ),
    cfg.StrOpt(
        "backend",
        choices=["ovn", "ovs", "ovs-dvr"],
        help="Neutron's backend. By default it is read from the agent list.",
    ),
    cfg.BoolOpt("strict", default=False, help="Fail on every known deviation."),
    cfg.DictOpt(
        "versions",
        default={},
        help="Versions to name in reports, such as neutron:29.0.0,ovn:23.03.",
    ),
]

FEATURES = [
    cfg.BoolOpt(
        "ironic",
        help="Whether the cloud has Ironic. By default ironic-tempest-plugin's "
        "[service_available] ironic decides if it is true, and otherwise the service catalog.",
    ),
]
