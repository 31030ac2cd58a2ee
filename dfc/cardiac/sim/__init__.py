"""Runs of a tissue on any engine.

`running` takes a `Setup` and the user's options, cuts the run into jobs for one of the `engines`,
and gives one of the `results`. The modules beside them are what those three share.
"""
