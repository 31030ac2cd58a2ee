"""A board: its clock, its pins, and the logic that joins a core to its transports."""
