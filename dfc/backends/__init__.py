"""What a design is written as: Verilog, MaxJ and drawings."""
