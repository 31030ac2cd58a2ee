"""Cell models: their equations, their files, and one step of their integration.

A `Model` is written by the user, taken from `builtin`, or read from a file by `importing`.
`equations` turns it into a block, by `translation` and then the `rewrites`. One of the
`integrators` makes a `Step` of that, whose ports `signature` describes. `pacing` keeps a file's
stimulus as data.
"""
