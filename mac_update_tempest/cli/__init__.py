"""The mac-update command: one module for each subcommand, imported lazily."""
