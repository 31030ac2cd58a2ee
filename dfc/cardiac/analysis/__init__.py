"""Measurements of results, their plots, and files for other programs.

`beats.py` measures one cell's action potentials, so a biomarker of a beat belongs on its `Beat`.
`maps.py` measures one beat at every cell. Both find their beats with `beat_detection.py`.
"""
