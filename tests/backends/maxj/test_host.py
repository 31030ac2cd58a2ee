"""The C program, as someone who writes a job by hand meets it."""

import os
import subprocess
from functools import partial

import numpy as np
import pytest

import dfc
from dfc.backends import maxj
from dfc.ir.values import encode
from tests.backends.maxj.card import STANDIN, Card

pytestmark = pytest.mark.xdist_group("maxj")

FORMATS = [dfc.dfeFloat(8, 24), dfc.dfeFloat(11, 53), dfc.dfeFloat(5, 11), dfc.dfeFix(9, 5)]
SETTINGS = "scalar gain 2\nscalar gap 1\n"


@dfc.kernel
def echo(k):
    k.output("back", k.input("numbers", FORMATS))
    whole = k.input("whole", dfc.dfeInt(64)) * k.scalar("gain", dfc.dfeInt(64))
    k.output("scaled", whole.offset(1 - k.offset_parameter("gap", 1, 4)))
    k.scalar_output("entry", k.host_rom("table", dfc.dfeUInt(70), 2)[1])


@pytest.fixture(scope="module")
def card(server):
    ports = maxj.MaxjPorts([echo.trace()])
    job = f"{SETTINGS}input numbers 1 2 3 4\ninput whole 21\n"
    return Card(server, maxj.project_files("echo", ports, 200, job), ports)


def test_decimals_are_rounded_as_in_python_and_print_back_to_the_same_bits(card):
    values = [
        0.0,
        -0.0,
        1,
        -2.5,
        1e-9,
        1 / 64,
        3 / 64,
        *np.random.default_rng(0).normal(0, 50, 200).tolist(),
    ]

    def job(rows):
        return (
            SETTINGS + "repeat 999 input whole 0\n" + "".join(f"input numbers {x}\n" for x in rows)
        )

    first = job(f"{x} {x} {x} {x}" for x in values)
    fields = card.harvest(first).streams["back"]
    assert [x.tolist() for x in fields] == [encode(values, format).tolist() for format in FORMATS]
    lines = card.execute(first).stdout.splitlines()
    again = job(x.removeprefix("output back") for x in lines if x.startswith("output back"))
    assert np.array_equal(card.harvest(again).streams["back"], fields)


def test_a_job_as_an_editor_saves_it(card):
    job = f"\ufeff# Two ticks.\n{SETTINGS}\nmemory table 0x0 0x3fffffffffffffffff  # wide\n"
    job += "input whole -4611686018427387903\t5\nrepeat 2 input numbers inf nan -inf -0.5"
    assert card.execute(job.replace("\n", "\r\n")).stdout.splitlines() == [
        "ticks 2",
        "scalar entry 0x3fffffffffffffffff",
        *["output back inf nan -inf -0.5"] * 2,
        "output scaled -9223372036854775806",
        "output scaled 10",
    ]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("input nothing 1", "given.txt, line 3: 'nothing' is not an input of this design."),
        ("input numbers 1 2 3", "needs a number for every field"),
        ("input numbers 1 2 1e6 4", "'1e6' overflows its format"),
        ("input numbers 1 2 3 256", "'256' does not fit"),
        ("input whole 1.5", "is not a whole number"),
        ("input whole 1,5", "is not a number"),
        ("input whole 0x10000000000000000", "has too many bits"),
        ("memory table 1", "give its bits"),
        ("memory table 0x1 0x2 0x3", "more numbers than it holds"),
        ("ticks 3*loop", "'loop' is not an autoloop"),
        ("ticks -1", "is not a whole number"),
        ("ticks", "must be followed by more"),
        ("tick 1", "is none of ticks"),
        ("ticks 2\ninput whole 1 2\ninput numbers 1 2 3 4", "on tick 1 an enabled input had none"),
    ],
)
def test_a_mistake_in_a_job_is_explained(card, lines, message):
    done = card.execute(SETTINGS + lines)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_scalars_must_be_given_and_within_bounds(card):
    assert "Add a line: scalar gap NUMBER" in card.execute("scalar gain 1").stderr
    assert "outside the bounds" in card.execute("scalar gain 1\nscalar gap 5").stderr


@pytest.mark.parametrize(
    "declared",
    [
        "public void createSlicInterface",  # kumasento/deacon, app/dot_product
        "public void createSLiCinterface",  # its other managers
        "public void createSLiCInterface",  # MaxCompiler 2018.2.1
        "protected void createSlicInterface",  # deacon's call would allow this too
    ],
)
def test_the_manager_builds_under_each_spelling(card, declared):
    parent = (STANDIN / "MAX5CManager.java").read_text()
    assert "public void createSlicInterface" in parent
    parent = parent.replace("public void createSlicInterface", declared)
    files = card.files | {
        path: text.replace("MAX5CManager", "OtherRelease")
        for path, text in [
            ("src/dfe/OtherRelease.java", parent),
            ("src/dfe/EchoManager.java", card.files["src/dfe/EchoManager.java"]),
        ]
    }
    folder = card.server.write(files)
    card.server.build(folder)
    assert (folder / "EchoDFE.h").read_text() == (card.folder / "EchoDFE.h").read_text()


# Maxeler's tools, as public projects use them. The server has built the Java already.
TOOLS = {
    "maxjc": 'echo "maxjc $*" >> "$CARD_FOLDER/log"',
    # StarPU's tests/maxfpga/README.txt: DFEModel=MAIA gives MyTasks_MAX5C_DFE_SIM/results. Deacon's
    # make/Makefile.common looks under MAXCOMPILER_BUILD_DIR, and Loki in the current folder.
    # Loki gives the run Max5Platform.jar.
    "maxJavaRun": """echo "maxJavaRun $*" >> "$CARD_FOLDER/log"
case "$MAXAPPJCP:$CLASSPATH" in */lib/Max5Platform.jar*) ;; *) exit 1 ;; esac
test "$MAXCOMPILER_BUILD_DIR" -ef . -a -d "${MAXAPPJCP%%:*}" -a -d "$MAXSOURCEDIRS/dfe" || exit 1
out=EchoDFE_MAX5C_${6#target=}/results
mkdir -p $out; cp "$CARD_FOLDER/EchoDFE.h" $out; touch $out/EchoDFE.max""",
    "sliccompile": 'test -f "$1" -a -z "$BROKEN" && echo | gcc -c -x c -o "$2" -',
    # StarPU's configure.ac shows the quotes and spaces. Loki links with more than SLiC itself.
    "slic-config": f"""case $1 in
--cflags) echo "-I '{STANDIN}'" ;;
--libs) echo "-L '$MAXELEROSDIR/lib' -lmaxeleros -Wl,--defsym=linked_by_slic_config=0" ;;
esac""",
    "maxcompilersim": 'echo "maxcompilersim $*" >> log',
}
# The simulator's MaxelerOS shows that it was loaded, and with which settings.
SIMULATED_SYSTEM = """
#include <stdio.h>
#include <stdlib.h>
__attribute__((constructor)) static void loaded(void) { fputs(getenv("SLIC_CONF"), stderr); }
"""


@pytest.fixture
def make(card, tmp_path):
    for name, script in TOOLS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "MaxCompiler.jar").touch()
    (tmp_path / "lib" / "Max5Platform.jar").touch()
    (card.folder / "log").write_text("")
    settings = {"MAXCOMPILERDIR": str(tmp_path), "MAXELEROSDIR": str(tmp_path / "os")}
    settings |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CFLAGS": "-Werror"}
    settings |= {"MAKEFLAGS": "", "USER": "me"}
    make = partial(card.server.execute, card.folder, "make", **settings)
    make("clean")
    return make


def test_the_makefile_builds_once_and_runs_the_example_job(card, make, tmp_path):
    (tmp_path / "os/lib").mkdir(parents=True)
    (tmp_path / "os/lib/libmaxeleros.a").write_text("!<arch>\n")
    assert make("run", BROKEN="yes").returncode != 0
    done = make("run")
    assert done.returncode == 0, done.stderr
    assert "output scaled 42\n" in (card.folder / "results.txt").read_text()
    assert b"linked_by_slic_config" in (card.folder / "build/host_DFE").read_bytes()
    compiling, building = (card.folder / "log").read_text().splitlines()
    assert compiling.startswith("maxjc -1.7 ")  # the level at which standin/Server.java compiles
    assert "Max5Platform.jar" in compiling and "src/dfe/EchoKernel.java" in compiling
    assert building.endswith("EchoManager DFEModel=MAIA maxFileName=EchoDFE target=DFE")


def test_the_makefile_misses_a_tool_before_it_builds(card, make, tmp_path):
    (tmp_path / "slic-config").unlink()
    assert "slic-config is not on PATH" in make("run").stderr
    assert (card.folder / "log").read_text() == ""


def test_the_makefile_simulates_with_no_card_and_survives_a_bad_job(card, make, tmp_path):
    system = tmp_path / "lib/maxeleros-sim/lib/libmaxeleros.so"
    system.parent.mkdir(parents=True)
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{system.name}", "-o", system, "-xc", "-"]
    subprocess.run(command, input=SIMULATED_SYSTEM, text=True, check=True)
    (card.folder / "my job.txt").write_text(card.files["job.txt"].replace("21", "50"))
    done = make("simulate", "JOB=my job.txt")
    assert (done.returncode, done.stderr) == (0, "use_simulation=medfc")

    failed = make("simulate", "JOB=missing.txt")
    assert failed.returncode != 0 and "missing.txt" in failed.stderr
    assert "output scaled 100\n" in (card.folder / "results.txt").read_text()
    _, building, *simulator = (card.folder / "log").read_text().splitlines()
    assert building.endswith("target=DFE_SIM")
    assert simulator == [f"maxcompilersim -n medfc -c LIMA {x}" for x in ("restart", "stop")] * 2
