"""The options of `dfc.compile` for a tissue: their checks, defaults and effects."""
