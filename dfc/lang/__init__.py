"""The stream language: kernels, and managers that join them."""
