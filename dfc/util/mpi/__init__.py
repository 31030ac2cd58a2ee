"""Work on several MPI ranks, which rank 0 directs. mpi4py is imported only when it is used."""
