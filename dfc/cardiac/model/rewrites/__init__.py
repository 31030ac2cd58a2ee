"""Rewrites that keep equations finite: 0/0 points, overflow and domains."""
