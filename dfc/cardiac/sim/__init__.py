"""Runs of a tissue on any engine: options in, results out."""
