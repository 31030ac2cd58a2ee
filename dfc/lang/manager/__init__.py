"""Several kernels, joined to each other and to the host."""
