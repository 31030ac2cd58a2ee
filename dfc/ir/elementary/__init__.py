"""The elementary functions, each defined whole in one place: on real numbers and as a circuit.

To add one, describe it with `elementary_function` in a file here, and register it below. Kernels,
models, every engine and every backend then have it. Importing `dfc.ir` runs this file, so worker
processes and readers of saved designs see the same table.

`signals`, `floating` and `tables` are the parts from which a function's circuit is generated.
"""

from dfc.ir.elementary import exponentials, logarithms, trigonometry
from dfc.ir.operator_table import register

register(
    exponentials.EXP,
    exponentials.EXPM1,
    logarithms.LOG,
    exponentials.TANH,
    trigonometry.SIN,
    trigonometry.COS,
    logarithms.POW,
)
