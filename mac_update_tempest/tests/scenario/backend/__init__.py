"""Tests that need a shell on the cloud's hosts, but no Nova, and the test of an update's cost."""
