"""Rewrites that keep equations finite: at removable singularities, overflows and domains' ends."""
