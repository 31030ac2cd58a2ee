"""The stream language, in which kernels and tissues are written."""
