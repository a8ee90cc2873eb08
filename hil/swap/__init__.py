"""The NIC swap: its guard, its steps and its journal."""
