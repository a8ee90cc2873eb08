"""Options of the API tests."""

from oslo_config import cfg

OPTIONS: list[cfg.Opt] = []

FEATURES: list[cfg.Opt] = []
