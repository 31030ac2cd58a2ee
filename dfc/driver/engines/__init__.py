"""The engines that run a compiled design, and their registry."""
