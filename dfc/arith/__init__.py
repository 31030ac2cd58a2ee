"""Arithmetic circuits: the passes that lower a kernel's operators to integer primitives.

`functions` expands elementary functions, `lower` does the rest, and `simplify` tidies the result.
"""
