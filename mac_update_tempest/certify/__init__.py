"""Results and a profile in; a verdict, a summary and a bundle of evidence out."""

from mac_update_tempest.certify.bundle import check_destination
from mac_update_tempest.certify.profiles import include_list
from mac_update_tempest.certify.publish import report_results, report_swaps

__all__ = ["check_destination", "include_list", "report_results", "report_swaps"]
