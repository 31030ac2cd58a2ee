"""The serial link between a host and a core on a board: both of its ends."""
