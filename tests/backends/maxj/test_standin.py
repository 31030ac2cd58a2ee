"""The stand-in is worth something only if it refuses bad MaxJ."""

import pytest

from tests.backends.maxj.card import Card, Refused, maxj_files
from tests.examples.twelve import CASES

pytestmark = pytest.mark.xdist_group("maxj")

MANAGER = """
package dfe;
import com.maxeler.maxcompiler.v2.kernelcompiler.*;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.*;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.*;
import com.maxeler.maxcompiler.v2.managers.engine_interfaces.*;

public class TrialManager extends com.maxeler.platform.max5.manager.MAX5CManager {
    TrialManager() { super(null); }

    public static void main(String[] arguments) {
        TrialManager manager = new TrialManager();
        manager.addKernel(new Kernel(manager.makeKernelParameters("K")) {{
            DFEVar f = constant.var(dfeFloat(8, 24), 1), u = constant.var(dfeUInt(8), 1);
            DFEVar on = constant.var(true);
            %s;
        }});
        EngineInterface slic = new EngineInterface();
        slic.setTicks("K", slic.addParam("n", CPUTypes.INT64));
        manager.createSlicInterface(slic);
        manager.build();
    }
}
"""
LOOP = "DFEVar e = f.getType().newInstance(this); e.connect(stream.offset(e, -%d).add(f))"


def build(server, statement):
    server.build(server.write({"src/dfe/TrialManager.java": MANAGER % statement}))


def test_sound_maxj_is_accepted(server):
    build(server, f"on.ternaryIf(f.add(u.cast(dfeFloat(8, 24))), f); {LOOP % 12}")


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("f.add(u)", "the second operand must be dfeFloat"),
        ("u.lt(u.cast(dfeUInt(9)))", "the second operand must be"),
        ("u.ternaryIf(f, f)", "a condition must be"),
        ("on.ternaryIf(f, u)", "the second choice must be"),
        ("f.and(f)", "has no bit operations"),
        ("u.pack().add(u.pack())", "is not a number"),
        ("dfeUInt(9).unpack(u.pack())", "what is unpacked must be"),
        ("u.slice(4, 5)", "reaches outside"),
        ("u.div(u)", "rounding is not stated"),
        ("constant.var(dfeUInt(8), 256)", "does not hold the constant"),
        ("dfeFloat(8, 65)", "out of range"),
        ("KernelMath.exp(u)", "needs a range"),
        ("KernelMath.exp(f.cast(dfeFloat(5, 11)))", "too narrow"),
        ("mem.alloc(dfeUInt(8), 16).read(u)", "an address must be"),
        ("control.count.makeParams(9).withMax(u)", "maximum must be"),
        ('io.output("y", f, dfeUInt(32), on)', "an output must be"),
        ('io.input("a.b", dfeUInt(8), on)', "not an identifier"),
        ('io.input("v", dfeUInt(8), on); io.input("V", dfeUInt(8), on)', "used twice"),
        ('io.input("x", dfeUInt(8), on)', "x is not connected"),
        ("dfeUInt(8).newInstance(this)", "never connected"),
        ("dfeUInt(8).newInstance(this).connect(f)", "what is connected must be"),
        (LOOP % 11, "shorter than its latency"),
        ("f.tanh()", "javac"),
    ],
)
def test_bad_maxj_is_refused(server, statement, fault):
    with pytest.raises(Refused, match=fault):
        build(server, statement)


@pytest.mark.parametrize(
    ("path", "right", "wrong", "fault"),
    [
        (
            "src/dfe/MovingAverageKernel.java",
            "run.offset(x, -1)",
            "stream.offset(x, -1)",
            "undefined",
        ),
        ("src/dfe/MovingAverageManager.java", 'Kernel", 4)', 'Kernel", 3)', "multiple of 16"),
        ("src/dfe/Output.java", "enable.or(run.alive.complement())", "run.alive", "waits for ever"),
    ],
)
def test_a_run_that_the_card_would_get_wrong_is_refused(server, path, right, wrong, fault):
    design = CASES["7"].design("max5c")
    files = maxj_files(design)
    assert right in files[path]
    card = Card(server, files | {path: files[path].replace(right, wrong)}, None)
    assert fault in card.execute("scalar length 3\ninput x 1 2 3").stderr
