"""Runs a design's maxj/ folder: its C host, built by gcc, drives its Java in the stand-in."""

import os
import subprocess
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from dfc.backends import maxj
from dfc.ir import Float, Length
from dfc.ir.kernel_io import KernelOutputs
from dfc.ir.values import pattern_dtype

STANDIN = Path(__file__).parent / "standin"
GCC = ["gcc", "-std=gnu99", "-Wall", "-Werror", f"-I{STANDIN}"]
SHARED_SOURCES = ("main.c", "job.c", "numbers.c")  # the same in every project
JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx1g"]


class Refused(Exception):
    pass


class Server:
    """One JVM for all the tests. standin/Server.java lists what it can be asked."""

    def __init__(self, folder):
        self.folder, self._projects = folder, 0
        sources = sorted(STANDIN.glob("*.java"))
        subprocess.run(["javac", *(f"-J{x}" for x in JVM), "-d", folder, *sources], check=True)
        host = Path(maxj.__file__).parent / "host"
        subprocess.run([*GCC, "-c", *(host / x for x in SHARED_SOURCES)], cwd=folder, check=True)
        command = ["java", *JVM, "-cp", folder, "standin.Server"]
        self.jvm = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pipes = (self.jvm.stdin.fileno(), self.jvm.stdout.fileno())

    def close(self):
        self.jvm.communicate()

    def write(self, files):
        self._projects += 1
        folder = self.folder / f"project{self._projects}"
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "ascii")
        return folder

    def build(self, folder, slowness=1):
        """Compiles the Java, builds the design, and writes the SLiC header that it implies."""
        manager = next(folder.glob("src/dfe/*Manager.java")).stem
        maxfile = manager.removesuffix("Manager") + "DFE"
        self.jvm.stdin.write(f"build {slowness} {manager} {maxfile} {folder}\n".encode())
        self.jvm.stdin.flush()
        if (answer := self.jvm.stdout.readline().decode()) != "ok\n":
            raise Refused(answer)

    def execute(self, folder, *command, **environment):
        requests, answers = map(str, self.pipes)
        card = {"CARD_REQUESTS": requests, "CARD_ANSWERS": answers, "CARD_FOLDER": str(folder)}
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | card | environment,
            pass_fds=self.pipes,
            capture_output=True,
            text=True,
        )


def maxj_files(design):
    files = design.side_files().items()
    return {path.removeprefix("maxj/"): text for path, text in files if path.startswith("maxj/")}


class Card:
    """A project, built. `slowness` scales the stand-in's latencies."""

    def __init__(self, server, files, ports, slowness=1):
        self.server, self.files, self.ports = server, files, ports
        self.folder = server.write(files)
        server.build(self.folder, slowness)
        shared = [server.folder / name.replace(".c", ".o") for name in SHARED_SOURCES]
        command = [*GCC, "-I.", "host/design.c", *shared, "-lm", "-o", "program"]
        subprocess.run(command, cwd=self.folder, check=True)
        self.autoloops = {}  # by label, as the last run reported them

    @staticmethod
    def of(server, design, slowness=1):
        return Card(server, maxj_files(design), design.hardware.maxj_ports(), slowness)

    def execute(self, job, *options):
        (self.folder / "given.txt").write_bytes(job.encode())
        return self.server.execute(self.folder, "./program", *options, "given.txt")

    def run(self, inputs):
        return self.harvest(maxj.job_text(self.ports, inputs))

    def harvest(self, job):
        done = self.execute(job, "--bits")
        if done.returncode:
            raise Refused(done.stderr)
        lines = defaultdict(list)
        for kind, name, *numbers in map(str.split, done.stdout.splitlines()[1:]):
            lines[kind, name].append([int(number, 0) for number in numbers])

        def reported(role, kind):
            values = (x for x in self.ports.values.items() if x[1].role == role)
            # A job of several runs has only flags, any of which counts.
            return {label: max(lines[kind, value.name])[0] for (_, label), value in values}

        self.autoloops = reported("autoloop", "autoloop")
        streams = {
            label: [
                np.array([token[i] for token in lines["output", port.name]], pattern_dtype(format))
                for i, (format, _) in enumerate(port.fields)
            ]
            for label, port in self.ports.outputs.items()
            if not port.is_link and not port.in_lmem
        }
        return KernelOutputs(streams, reported("result", "scalar"), int(done.stdout.split()[1]), {})

    def settled(self, graph):
        """The graph with the loop lengths that the stand-in chose."""
        chosen = {name: Length(n, n, auto=True) for name, n in self.autoloops.items()}
        return replace(graph, lengths={n: chosen.get(n, x) for n, x in graph.lengths.items()})

    def check(self, expected, actual):
        """Bit for bit, but that any NaN will do for another."""
        assert actual.ticks == expected.ticks
        for label, fields in actual.streams.items():
            formats = [format for format, _ in self.ports.outputs[label].fields]
            for got, wanted, format in zip(fields, expected.streams[label], formats, strict=True):
                assert _plain(got.tolist(), format) == _plain(wanted.tolist(), format), label
        for label, got in actual.status.items():
            format = self.ports.values["result", label].format
            assert _plain([got], format) == _plain([expected.status[label]], format), label


def _plain(patterns, format):
    if not isinstance(format, Float):
        return patterns
    return ["nan" if x % (1 << format.width - 1) > format.infinity else x for x in patterns]
