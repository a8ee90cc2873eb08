"""Options that describe the cloud under test."""

from oslo_config import cfg

OPTIONS = [
    cfg.StrOpt(
        "release",
        regex=r"^(\d{4}\.[12])?$",
        help="The cloud's OpenStack release, such as 2025.2. It decides which known deviations "
        "are tolerated. By default it is learnt from the APIs of Ironic, Nova and Neutron.",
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
    cfg.ListOpt(
        "fixes",
        default=[],
        help="The deviations for which this cloud carries a patch, to name in reports.",
    ),
    cfg.StrOpt("fault", help="The bug that was injected into this cloud, to name in reports."),
]

FEATURES = [
    cfg.BoolOpt(
        "ironic",
        help="Whether the cloud has Ironic. By default ironic-tempest-plugin's "
        "[service_available] ironic decides if it is true, and otherwise the service catalog.",
    ),
]
