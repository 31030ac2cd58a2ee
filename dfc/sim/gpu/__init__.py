"""GPUs, through CUDA and OpenCL: one dialect of C for both, and a thin layer over each driver."""
