"""Builds a core for cocotb in Verilator, and runs a file's tests on it."""

import os
import shutil
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from cocotb_tools.config import libs_dir, share_dir
from cocotb_tools.runner import get_runner

from dfc.driver.designs.design import Design
from dfc.driver.designs.loading import load_design
from dfc.driver.folder.storing import write_folder
from dfc.fpga.realtime.rig import rig_name, rig_verilog
from dfc.sim.verilator.toolchain import Tools, check_harmless
from dfc.util.cache import cached_build
from dfc.util.errors import DfcError, ToolError
from dfc.util.files import replacing
from dfc.util.keywords import suggests_keywords

# How the simulator's process learns what to test.
DESIGN_VARIABLE, TESTS_VARIABLE = "DFC_TESTING_DESIGN", "DFC_TESTING_TESTS"

_MAIN = """\
#include "header.hpp"
#include "Vtop.inc"
#include "verilator.cpp"

void vl_fatal(const char*, int, const char*, const char* message) {
    fprintf(stderr, "%s\\n", message);
    exit(1);
}
"""


@suggests_keywords
def run_tests(
    design: Design | str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    waveform: str | os.PathLike[str] | None = None,
    realtime: bool = False,
) -> None:
    """Runs the cocotb tests in `file` on a design or a design's folder, and asserts that all pass.

    `waveform` is a VCD file to write, whether they pass or not. With `realtime`, `dut` is the
    module in realtime.v, which has the design's pins.
    """
    __tracebackhide__ = True
    if not Path(file).is_file():
        raise DfcError(f"There is no file {file}. Name the one with the tests, such as __file__.")
    loaded = design if isinstance(design, Design) else load_design(design)
    program = _build(loaded, trace=waveform is not None, realtime=realtime)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        write_folder(scratch, lambda _: loaded.contents(essentials=True))
        results, vcd = scratch / "results.xml", scratch / "waveform.vcd"
        with suppress(SystemExit, RuntimeError):  # cocotb's ways to say that a test failed
            get_runner("verilator").test(
                "dfc.tools.testing.entry",
                program.name,
                hdl_toplevel_lang="verilog",
                build_dir=program.parent,
                test_dir=Path.cwd(),
                results_xml=str(results),
                test_args=["--trace", "--trace-file", str(vcd)] if waveform else [],
                extra_env={DESIGN_VARIABLE: name, TESTS_VARIABLE: str(Path(file).absolute())},
            )
        if waveform and vcd.exists():
            with replacing(waveform) as draft:
                shutil.copyfile(vcd, draft)
        _check_results(results, file)


def _check_results(results: Path, file: object) -> None:
    __tracebackhide__ = True
    cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    if not cases:
        raise ToolError(
            f"cocotb ran no test from {file}, and its output says why. "
            "The file must import cleanly, and have a function marked @cocotb.test()."
        )
    failures = [
        f"{case.get('name')}: {fault.get('message') or fault.get('error_msg')}"
        for case in cases
        for fault in (*case.iter("failure"), *case.iter("error"))
    ]
    if failures:
        raise AssertionError("\n".join(failures))


def _build(design: Design, *, trace: bool, realtime: bool) -> Path:
    """cocotb's own main program around the core, with its ports open to cocotb."""
    top, pins = design.hardware.top, design.hardware.ports.pins()
    check_harmless(design.verilog, [top, *pins])
    verilog = design.verilog
    if realtime:
        plan = design.hardware.required_realtime_plan()
        verilog += rig_verilog(top, plan, design.hardware.clock_mhz)
        top, pins = (
            rig_name(top),
            [*plan.host_ports.pins(), "dropped", *(x.name for x in plan.pins)],
        )
    tools = Tools()
    defines = ["-DVM_TRACE=1"] if trace else []

    def precompile(folder: Path) -> None:
        (folder / "header.hpp").write_text('#include "verilated.h"\n#include "verilated_vpi.h"\n')
        tools.compile(folder, *defines, "-c", "header.hpp")

    def build(folder: Path) -> None:
        public = "".join(f'public_flat_rw -module "{top}" -var "{pin}"\n' for pin in pins)
        (folder / "ports.vlt").write_text(f"`verilator_config\n{public}")
        options = ["--vpi", "ports.vlt", *(["--trace"] if trace else [])]
        tools.verilate(folder, verilog, top, *options)
        (folder / "main.cpp").write_text(_MAIN)
        header = cached_build("runtimes", [tools.key, *defines], "Reading headers", precompile)
        tools.link(
            folder,
            top,
            *("-I.", f"-I{header}", f"-I{share_dir / 'lib' / 'verilator'}", *defines, "main.cpp"),
            *(*tools.runtimes(trace=trace), tools.runtime("verilated_vpi", visible=True)),
            *(f"-L{libs_dir}", "-Xlinker", f"-rpath={libs_dir}", "-lcocotbvpi_verilator"),
            "-Wl,--allow-shlib-undefined",
        )

    key = [
        tools.verilog_key,
        version("cocotb"),
        str(libs_dir),
        _MAIN,
        verilog,
        top,
        *defines,
    ]
    return cached_build("cocotb", key, f"Building {top} for cocotb", build) / top
