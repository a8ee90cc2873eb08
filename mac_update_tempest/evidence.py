"""What the tests put into a subunit stream, for reports to read back."""

# A JSON attachment on every test that started:
#   version     FORMAT_VERSION
#   cloud       {id, release, backend, strict, versions}
#   deviations  [{id, tolerated, seen}]
#   swaps       [hil.record.SwapRecord.to_json()]
RECORD_DETAIL = "mac-update-record"
FORMAT_VERSION = 1

# Tags in a test's id, each followed by a requirement or a feature.
PROVES_TAG = "proves-"
NEEDS_TAG = "needs-"

# How the skip reason of a tolerated deviation begins. The deviation's id and a colon follow.
DEVIATION_SKIP = "known deviation "
