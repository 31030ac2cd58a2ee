"""holoso's side of `compilers.py`, which runs this in holoso's own environment."""

import importlib
import json
import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import holoso

# One of each operator, with no extra stages: holoso's fewest clocks for its least logic.
OPERATORS = holoso.OperatorOptions(
    fadd=holoso.FAddOptions(),
    fmul=holoso.FMulOptions(),
    fdivsqrt=holoso.FDivsqrtOptions(),
    fmul_ilog2=holoso.FMulILog2Options(),
    fexp2=holoso.FExp2Options(),
    flog2=holoso.FLog2Options(),
)


def main() -> None:
    task = json.loads(sys.argv[1])
    logging.basicConfig(level=logging.WARNING)
    options = holoso.Options(OPERATORS, holoso.FloatFormat(*task["format"]), wmultiplier=18)
    with TemporaryDirectory() as folder:  # holoso reads the function's source from its file
        Path(folder, "cell.py").write_text(task["source"], encoding="utf-8")
        sys.path.insert(0, folder)
        result = holoso.synthesize(importlib.import_module("cell").step, options)
    output = result.verilog_output
    following = result.numerical_model.elaborate().run(*task["state"])
    answer = {
        "verilog": "\n".join([*output.support_files.values(), output.verilog]),
        "top": result.module_name,
        "clocks": result.initiation_interval[0],
        "next": [float(value) for value in following],
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
