"""Options of the VM and backend tests."""

from oslo_config import cfg

OPTIONS: list[cfg.Opt] = []

FEATURES: list[cfg.Opt] = []
