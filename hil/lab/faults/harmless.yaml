# Mutants that change nothing of which the spec speaks, each with its reason. Model-labelled.
version: 1
mutants: {}
