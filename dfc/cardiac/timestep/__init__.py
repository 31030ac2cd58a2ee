"""The choice of the time step and the method."""
