"""The CUDA form with no GPU: NVIDIA's compilers check the kernels, and a stand-in the host code."""

import os
import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

import dfc
from dfc.automaton.gpu import automaton_source
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.gpu.columns import columns_source
from dfc.cardiac.sim.engines.gpu.memory_layout import Slots
from dfc.cardiac.sim.engines.gpu.states import state_arena
from dfc.cardiac.sim.engines.gpu.step_kernel import StepKernel
from dfc.cardiac.sim.engines.gpu.thread_step import thread_step
from dfc.cardiac.sim.engines.gpu.tiling import Tiles, choose_tiling
from dfc.cardiac.sim.engines.native import NativeTissue
from dfc.cardiac.sim.engines.reference import Reference
from dfc.util.errors import ToolError
from tests.designs import cable_design
from tests.paths import ROOT
from tests.sim.gpu.devices import H100

pytest.importorskip("cuda.bindings")
from dfc.sim.gpu import cuda

STAND_IN = Path(__file__).with_name("simulated_cuda")


def assembled(source, folder, architecture="sm_90"):
    """The PTX, and what ptxas says of it."""
    code, ptx = cuda.compile_source(source, architecture)
    assert code.startswith(b"\x7fELF")
    (folder / "kernel.ptx").write_bytes(ptx)
    ptxas = distribution("nvidia-cuda-nvcc-cu12").locate_file("nvidia/cuda_nvcc/bin/ptxas")
    command = [ptxas, "-v", f"-arch={architecture}", "kernel.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return ptx.decode(), done.stderr


def sheet_source(engine, voltage):
    slots, step = Slots(engine.grid), thread_step(engine, frozenset(), Port.state(voltage))
    kernel = StepKernel(engine, step, slots, state_arena(engine, slots), frozenset(), False)
    return kernel.source(Tiles(choose_tiling(kernel.workload, H100), kernel.workload))


def spilled_bytes(report):
    return max(map(int, re.findall(r"(\d+) bytes spill stores", report)))


@pytest.mark.parametrize(
    ("name", "method"),
    [("minimal", "euler"), pytest.param("tp06", "rush-larsen", marks=pytest.mark.ci)],
)
def test_the_reference_assembles_with_every_rounding_its_own(name, method, tmp_path):
    tissue = dfc.Tissue(getattr(dfc.models, name)(), (2074, 2074), dx=0.25, diffusion=0.1)
    step = make_step(tissue.model, dt=0.02, method=method, weights=tissue.grid.weights)
    source = sheet_source(Reference(step.graph, tissue.grid, step.voltage), step.voltage)
    ptx, report = assembled(source, tmp_path)
    # PTX lets ptxas fuse a multiplication and an addition only if they name no rounding.
    operations = set(re.findall(r"\b(?:add|sub|mul|div|rcp|sqrt|fma|mad)\.\S*f(?:32|64)", ptx))
    assert {"add.rn.f64", "mul.rn.f64", "add.rn.f32"} <= operations
    assert {x for x in operations if not re.fullmatch(r"\w+\.rn\.f\d\d", x)} == set()
    assert ".ftz" not in ptx
    assert spilled_bytes(report) == 0


@pytest.mark.ci
def test_a_tuned_design_assembles_with_its_tables_in_shared_memory(tmp_path):
    design = cable_design("minimal")
    grid = dfc.Tissue(dfc.models.minimal(), 1 << 22, dx=0.25, diffusion=0.1171).grid
    engine = NativeTissue.of_cell(design.parts.cell, grid, design.setup.voltage)
    ptx, report = assembled(sheet_source(engine, design.setup.voltage), tmp_path)
    assert "ld.shared" in ptx and ".f64" not in ptx
    assert spilled_bytes(report) == 0


@pytest.mark.parametrize("architecture", ["sm_61", "sm_90", "sm_120"])
def test_the_fixed_kernels_assemble(architecture, tmp_path):
    _, report = assembled(
        columns_source() + "#undef THREADS\n" + automaton_source(), tmp_path, architecture
    )
    assert len(re.findall("Compiling entry function", report)) == 4


def test_a_gpu_that_the_compiler_does_not_know_is_named():
    with pytest.raises(ToolError, match="NVRTC cannot compile for sm_999"):
        cuda.compile_source(columns_source(), "sm_999")


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """The environment of a process that finds the stand-in as its driver."""
    folder = tmp_path_factory.mktemp("driver")
    headers = distribution("nvidia-cuda-runtime-cu12").locate_file("nvidia/cuda_runtime/include")
    command = ["g++", "-std=c++17", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f"-I{headers}"]
    subprocess.run([*command, STAND_IN / "driver.cpp", "-o", folder / "libcuda.so.1"], check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "DFC_TEST_DEVICE": "cuda:1"}


def run_tests(environment, *arguments):
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "tests.sim.gpu.simulated_cuda.plugin"]
    command += ["-p", "no:cacheprovider", *arguments]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr


SESSION = "tests/cardiac/sim/engines/gpu/test_session.py"
OTHERS = ["tests/automaton/test_gpu.py", "tests/sim/gpu/test_device.py"]


@pytest.mark.ci
def test_the_host_code_and_the_kernels_give_the_bits_through_a_simulated_driver(stand_in):
    chosen = "sheet or tables or beside or flag or halo or rules or test_device"
    run_tests(stand_in, SESSION, *OTHERS, "-k", chosen)


@pytest.mark.slow
def test_every_tissue_and_instruction_does(stand_in):
    run_tests(stand_in, SESSION, "tests/sim/gpu/test_translation.py", "-m", "")


@pytest.mark.ci
def test_a_driver_with_no_gpu_is_a_clear_error(stand_in):
    command = [sys.executable, "-c", "from dfc.sim.gpu.choosing import *; find_gpu('cuda')"]
    environment = stand_in | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert "CUDA finds no GPU to use (CUDA_ERROR_NO_DEVICE). Check the driver" in done.stderr


@pytest.mark.ci
def test_the_gpu_that_another_library_chose_stays_current(stand_in):
    program = """if True:
        from cuda.bindings import driver
        from dfc.sim.gpu.choosing import find_gpu
        driver.cuInit(0)
        _, chosen = driver.cuDevicePrimaryCtxRetain(0)
        driver.cuCtxPushCurrent(chosen)
        held = find_gpu("cuda:1").allocate(8, "a test", "")
        assert driver.cuCtxGetCurrent()[1] == chosen
    """
    subprocess.run([sys.executable, "-c", program], env=stand_in, cwd=ROOT, check=True)


def test_a_missing_driver_is_a_clear_error(monkeypatch):
    def missing(flags):
        raise RuntimeError("Failed to dlopen libcuda.so.1")

    monkeypatch.setattr(cuda.driver, "cuInit", missing)
    with pytest.raises(ToolError, match="CUDA needs NVIDIA's driver, which is not installed"):
        dfc.simulate(dfc.models.karma(), duration=1, device="cuda")
