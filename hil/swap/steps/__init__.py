"""What a run does, by subject. `hil.swap.engine` puts the steps in order."""
