"""Cores that take one step in each period of the wall clock, with their signals on pins."""
