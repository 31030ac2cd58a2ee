"""The engines that run a tissue in software."""
