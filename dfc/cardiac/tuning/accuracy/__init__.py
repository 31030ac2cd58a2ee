"""What a tolerance means for a cell: the trials, the error measures, and validation.

`trials` builds a calibration set and a held-out validation set from the protocols in `cell_trials`,
`cable_trials`, `stress_trials` and `user_trials`. `scoring` runs each trial in float64 and on a
cell block, `measures` turns the two runs into errors, and `tolerance` bounds those. `constants` has
every number that these rules use. docs/reference/limits.md says what they guarantee.
"""
