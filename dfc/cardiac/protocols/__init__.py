"""Stimulation protocols: pacing, restitution and reentry."""
