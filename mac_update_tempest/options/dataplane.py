"""Options of the VM and backend tests."""

from oslo_config import cfg

OPTIONS: list[cfg.Opt] = [
    cfg.StrOpt(
        "hosts",
        help="Path of a file that says how to get a root shell on the cloud's hosts. With it, "
        "tests plug network namespaces into the hosts' bridges and read the backend's state. "
        "Without it, they skip.",
    ),
    cfg.IntOpt(
        "dataplane_timeout",
        default=120,
        min=1,
        help="Seconds that the data plane gets to follow a change. Allow for a stale ARP entry, "
        "which Linux keeps for up to a minute.",
    ),
    cfg.IntOpt(
        "cost_rounds",
        default=15,
        min=8,
        help="How many pairs of one MAC update and one IP update are timed.",
    ),
]

FEATURES: list[cfg.Opt] = []
