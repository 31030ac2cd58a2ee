"""Measurements of results, their plots, and files for other programs."""
