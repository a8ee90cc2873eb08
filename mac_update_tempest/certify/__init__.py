"""Results and a profile in; a verdict out, which `mac_update_tempest.report` then presents."""

import importlib
import sys

from mac_update_tempest.certify.profiles import include_list
from mac_update_tempest.certify.publish import report_results, report_swaps
from mac_update_tempest.report.bundle import check_destination

__all__ = ["check_destination", "include_list", "report_results", "report_swaps"]

# Modules that were released here. Each old name is the very module that it became.
_MOVED = {
    "bundle": "bundle",
    "changes": "changes",
    "html": "html",
    "junit": "junit",
    "report": "model",
    "scrub": "scrub",
    "signing": "signing",
    "swaps": "swaps",
    "terminal": "terminal",
    "timeline": "timeline",
}
for _old, _new in _MOVED.items():
    globals()[_old] = importlib.import_module(f"mac_update_tempest.report.{_new}")
    sys.modules[f"{__name__}.{_old}"] = globals()[_old]
