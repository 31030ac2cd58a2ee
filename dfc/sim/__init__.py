"""The engines that run a kernel in software or in Verilator."""
