"""From a step on real numbers to a cell with a format on every value."""
