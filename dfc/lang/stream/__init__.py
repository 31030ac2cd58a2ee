"""The stream language, in which kernels are written. Running one traces it into a graph."""
