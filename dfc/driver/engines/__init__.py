"""The engines that run a compiled design: what one is, the built-in ones, and their registry."""
