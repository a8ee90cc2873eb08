"""Seeded sequences of operations, each held to a model of the spec. See docs/tests.md."""
