"""The test bench: short trials on isolated cells or on a cable, and what they reveal of a model.

The tuner, the choice of dt, the pacing protocols and the checks all run their trials here.
"""
