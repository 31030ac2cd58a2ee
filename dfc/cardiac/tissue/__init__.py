"""Tissue: geometry, and the kernel that wraps a cell."""
