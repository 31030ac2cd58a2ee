import json
from collections import defaultdict

import pytest

import dfc
from dfc.fpga.flow import nextpnr
from dfc.fpga.flow.icestorm_timing import PRODUCT_NS, add_multiplier, longest_path
from dfc.fpga.sdf import read_sdf

# A register, a multiplier and a register, with wires of 3 and 4 ns between them.
SDF = r"""
(CELL (INSTANCE )
  (INTERCONNECT first\$1/O product/A_0 (3000:3000:3000) (3000:3000:3000))
  (INTERCONNECT product/O_0 last/I0 (4000:4000:4000) (4000:4000:4000)))
(CELL (INSTANCE first\$1)
  (IOPATH CLK O (1500:1500:1500) (1500:1500:1500)))
(CELL (INSTANCE product)
  (IOPATH CLK O_0 (100:100:100) (100:100:100))
  (SETUPHOLD (posedge A_0) (posedge CLK) (100:100:100) (0:0:0)))
(CELL (INSTANCE last)
  (SETUPHOLD (posedge I0) (posedge CLK) (1250:1250:1250) (0:0:0)))
"""


@pytest.mark.parametrize(
    ("output", "settings", "ns", "ends"),
    [
        (3, {}, 1.5 + 3 + 9.5 + 4 + 1.25, ("first$1", "last")),
        (0, {}, 1.5 + 3 + 14 + 4 + 1.25, ("first$1", "last")),  # through its adder
        (3, {"A_REG": 1}, 9.5 + 4 + 1.25, ("product", "last")),
        (1, {}, 1.5 + 3 + 14, ("first$1", "product")),  # into its accumulator
    ],
)
def test_a_path_goes_through_a_multiplier_unless_that_holds_it(output, settings, ns, ends):
    delays = read_sdf(SDF)
    selects = {"TOPOUTPUT_SELECT": output, "BOTOUTPUT_SELECT": output}
    add_multiplier(delays, "product", defaultdict(int, selects | settings))
    path = longest_path(delays)
    assert (path[-1][0], (path[0][1], path[-1][1])) == (ns, ends)


@pytest.mark.slow
def test_a_build_times_chained_multipliers_and_all_else_as_nextpnr_does(monkeypatch):
    @dfc.kernel
    def chain(k):
        a, b = (k.input(name, dfc.dfeUInt(16)) for name in "ab")
        k.output("y", a * b * (a ^ b) * (a + 1))

    def noting(kind, *rest, build=nextpnr.cached_build):
        folders[kind] = build(kind, *rest)
        return folders[kind]

    folders = {}
    monkeypatch.setattr(nextpnr, "cached_build", noting)
    report = dfc.compile(chain, target="icebreaker").build(attempts=1).report
    domains = json.loads((folders["routes"] / "report.json").read_text())["fmax"]
    theirs = 1000 / min(domain["achieved"] for domain in domains.values())
    plain = longest_path(read_sdf((folders["routes"] / "delays.sdf").read_text()))
    assert plain[-1][0] == pytest.approx(theirs, abs=0.01)
    assert 1000 / report["placed"]["fmax_mhz"] > max(theirs, 3 * PRODUCT_NS)
    assert any("(mul)" in line for line in report["critical_path"])
