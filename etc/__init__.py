"""Samples for an operator to copy."""
