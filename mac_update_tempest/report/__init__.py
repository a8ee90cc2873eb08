"""A report, for `certify` and `swap` alike: its record, its summary, its pages and its bundle."""
