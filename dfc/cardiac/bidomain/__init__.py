"""The bidomain equations in float64: a solve for the extracellular potential before each step."""
