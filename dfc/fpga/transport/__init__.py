"""Transports: how a host reaches a core on a board. Each kind has a package of its own."""
