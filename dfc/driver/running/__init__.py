"""What a design's runs need: a kernel's data in and out, cosimulation, and real time."""
