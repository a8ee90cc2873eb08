"""Results and a profile in; a verdict out, which `mac_update_tempest.report` then presents."""

from mac_update_tempest.certify.profiles import include_list
from mac_update_tempest.certify.publish import report_results, report_swaps
from mac_update_tempest.report.bundle import check_destination

__all__ = ["check_destination", "include_list", "report_results", "report_swaps"]
