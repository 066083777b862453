"""Maps from the probabilities given to better ones.

`yes_no` and `options` each define families of maps. `posterior` fits a family under a normal prior
about the identity, and weighs the fits by their evidence. docs/recalibrate.md gives the formulas.
"""
