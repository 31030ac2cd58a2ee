"""Flows: from Verilog to a count of resources, a bitstream or a project for other tools."""
