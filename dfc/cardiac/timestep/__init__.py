"""The choice of the time step and the method, by a convergence study on short trials.

`representative_cells` reduces the user's runs to a few cells, and `trial_runs` puts those on the
bench, alone and as cables. `refinement` shortens dt until `error_estimate`, which applies
Richardson extrapolation to the measures of `convergence`, finds every error within its bound.
`choose` is the entry point, and `constants` has the bounds and the other numbers of these rules.
"""
