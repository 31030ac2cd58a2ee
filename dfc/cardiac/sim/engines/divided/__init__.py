"""One tissue on several MPI ranks, by domain decomposition with deep halos.

Rank 0 runs the tissue as it would alone, on the `engine` here. That engine divides the grid
(`decomposition`), and passes each job on to every rank's `rank_session`. There the job is cut into
rounds of a few steps, with a halo exchange after each (`halos`). The steps themselves are taken by
ordinary engines (`block_engines`) on parts of the grid (`patch`, `subdomain`).
"""
