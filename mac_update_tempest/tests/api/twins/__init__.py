"""Twins: a port whose MAC was changed must be like one that was made with that MAC."""
