"""Runs of several linked kernels, and the diagnosis of their deadlocks."""
