"""Observations in, results out. Nothing here does I/O."""
