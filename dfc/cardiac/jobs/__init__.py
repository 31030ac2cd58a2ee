"""The interface between a run and a tissue engine: sessions, their jobs, and what those give."""
