"""Translation of sympy expressions to nodes, just as they are written."""
