"""Word-length optimisation: tables and a fixed-point format for each value of a graph."""
