from dfc.fpga.sdf import critical_paths, read_sdf


def wire(driver, sink, ps=0):
    return f"(INTERCONNECT {driver} {sink} (0:0:{ps}) (0:0:{ps}))"


def register(name):
    delays = "(IOPATH CLK Q (1:2:500) (1:2:500))\n"
    delays += "(SETUPHOLD (posedge M) (posedge CLK) (1:2:100) (0:0:0))"
    return f"(CELL (INSTANCE {name})\n{delays})"


def test_each_clock_has_its_own_critical_path_and_crossings_are_not_timed():
    clocks = {"a": "fast", "b": "fast", "c": "slow", "d": "slow"}
    sdf = [wire(f"{clock}/CLKO", f"{name}/CLK") for name, clock in clocks.items()]
    sdf += [wire("a/Q", "gate/A", 1000), wire("c/Q", "gate/B", 4000)]
    sdf += [wire("gate/F", "b/M", 2000), wire("gate/F", "d/M", 300), wire("b/Q", "c/M", 9000)]
    sdf += [
        "(CELL (INSTANCE gate)\n(IOPATH A F (0:0:250) (0:0:250)) (IOPATH B F (0:0:200) (0:0:9)))"
    ]
    paths = critical_paths(read_sdf("\n".join([*sdf, *map(register, clocks)])))
    rounded = {clock: [(round(ns, 6), at) for ns, at in path] for (clock, _), path in paths.items()}
    assert rounded == {
        "fast": [(0.5, "a"), (1.75, "gate"), (3.85, "b")],
        "slow": [(0.5, "c"), (4.7, "gate"), (5.1, "d")],
    }
