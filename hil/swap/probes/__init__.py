"""Watching the server come back. A probe fills in `Run.seen`, and the checks judge that."""
