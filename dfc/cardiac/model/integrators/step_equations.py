"""A model's equations as a step reads them. Two things in them keep one value through the step.

A switch in time is read at the step's middle. So an edge on the grid is on time with every method,
whatever rounding does to the sum that counts the time. And where the equations read dV/dt, that
holds the stimulus and the diffusion too.
"""

from collections.abc import Callable, Collection, Mapping
from fractions import Fraction

from dfc.cardiac.model.caching import remembered
from dfc.cardiac.model.equations import equations
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.parts import dot_of
from dfc.cardiac.model.step import COUPLING, INPUT, OUTPUT, PARAMETER, RATE, STATE, STIMULUS
from dfc.ir import Graph, Node
from dfc.ir.algebra import Algebra
from dfc.ir.calculus import Sources
from dfc.ir.evaluate import ancestors

SWITCHES = ("lt", "le", "eq", "floor")
# Shares of a step. A switch is read just off the middle, where an edge such as 0.25 ms may lie.
_RATE_READ, _SAMPLE_READ = Fraction(127, 256), Fraction(1, 256)
_ADDED = "tissue.added_rate"  # an input that stands for what dV/dt gets from outside the equations
_HELD = "held:"  # + "k:name": the clock of that name plus k dt, as an argument that no stage moves


def step_equations(model: Model, runtime: tuple[str, ...]) -> Graph:
    """`equations`, with some more arguments that `resolved` takes away again."""
    return _with_held_switches(equations(_with_added_rate(model), runtime), model.voltage)


def resolved(a: Algebra, model: Model, dt: Fraction, diffusion: int) -> Graph:
    """A finished block that was built on `step_equations`. `diffusion` is its term of dV/dt."""
    given = {}
    for index, node in a.snapshot().find("arg"):
        if node["label"] == INPUT + _ADDED:
            direct = model.stimulus_variable is None
            given[index] = a.plus(diffusion, a.argument(STIMULUS)) if direct else diffusion
        elif node["label"].startswith(_HELD):
            ahead, name = node["label"].removeprefix(_HELD).split(":", 1)
            given[index] = a.plus(a.argument(STATE + name), a.number(Fraction(ahead) * dt))
    return _substituted(a, given) if given else a.finish()


@remembered
def sampled_variables(model: Model, runtime: tuple[str, ...], dt: Fraction, coupled: bool) -> Graph:
    """A block with an output for every named variable, and a step's arguments but for coupling.

    If the equations read dV/dt of `coupled` cells, the argument `COUPLING` is diffusion's term.
    """
    graph, a = step_equations(model, runtime), Algebra(model.name)
    outputs = graph.labelled("ret", OUTPUT)
    wanted = [*outputs.values(), *graph.labelled("arg").values()]
    for name, value in zip(outputs, a.replay(graph.nodes, {}, wanted), strict=False):
        a.ret(OUTPUT + name, value)
    needed = coupled and INPUT + _ADDED in graph.labelled("arg")
    return resolved(a, model, dt, a.argument(COUPLING) if needed else a.number(0))


def _with_added_rate(model: Model) -> Model:
    voltage = model.voltage
    if voltage is None or voltage not in model.derivatives:
        return model
    whole = model.copy()
    whole.variables[dot_of(voltage)] += whole.input(_ADDED) * model.derivatives[voltage]
    return whole


def _clocks(graph: Graph, voltage: str | None) -> dict[int, tuple[str, Fraction]]:
    """By node, the name and rate of each state that counts the time, as `Model.time` does."""
    states = graph.labelled("arg", STATE)
    rates = {name: graph[graph[ret].args[0]] for name, ret in graph.labelled("ret", RATE).items()}
    return {
        states[name]: (name, rate["value"])
        for name, rate in rates.items()
        if name != voltage and rate.op == "const" and rate["value"] > 0
    }


def _with_held_switches(graph: Graph, voltage: str | None) -> Graph:
    clocks = _clocks(graph, voltage)
    if not clocks:
        return graph
    steady = {*graph.labelled("arg", PARAMETER).values(), *graph.labelled("arg", INPUT).values()}
    sources = Sources(graph.nodes)

    def is_timed(index: int) -> bool:
        return not sources[index].isdisjoint(clocks)

    switches = {
        index
        for index, _ in graph.find(*SWITCHES)
        if is_timed(index) and sources[index] <= {*clocks, *steady}
    }
    if not switches:
        return graph
    a = Algebra(graph.name)
    a.replay(graph.nodes, {}, list(graph.labelled("arg").values()))
    for prefix, share in ((RATE, _RATE_READ), (OUTPUT, _SAMPLE_READ)):
        results = graph.labelled("ret", prefix)
        needed = ancestors(graph.nodes, results.values())
        held = [index for index in needed if index in switches]
        # A root or a quotient may be defined on one side of a switch only, so it must see the time
        # that the switch sees. Then all else does too, since a factor may cancel its pole.
        if held and any(_has_a_domain(graph[index], is_timed) for index in needed):
            held = list(clocks)
        times = {
            x: a.argument(f"{_HELD}{share * rate}:{name}") for x, (name, rate) in clocks.items()
        }
        given = dict(zip(held, a.replay(graph.nodes, times, held), strict=True))
        values = a.replay(graph.nodes, given, list(results.values()))
        for name, value in zip(results, values, strict=True):
            a.ret(prefix + name, value)
    return a.finish()


def _has_a_domain(node: Node, is_timed: Callable[[int], bool]) -> bool:
    """Whether an operation is undefined for some values of an operand that depends on time."""
    operand = {"sqrt": 0, "log": 0, "pow": 0, "div": 1}.get(node.op)
    return operand is not None and is_timed(node.args[operand])


def _substituted(a: Algebra, given: Mapping[int, int]) -> Graph:
    """The block with other nodes in the place of some arguments. Nothing is simplified again."""
    whole, moved = Algebra(a.name), dict[int, int]()

    def copy(indices: Collection[int]) -> None:
        for index in (index for index in indices if index not in moved):
            node = a[index]
            whole.origin = node.origin
            args = [moved[arg] for arg in node.args]
            moved[index] = whole.give_name(whole.copy(node, args), node.name)

    copy([index for index, _ in a.snapshot().find("arg") if index not in given])
    copy(ancestors(a.nodes, given.values()))
    moved |= {index: moved[value] for index, value in given.items()}
    copy(range(len(a.nodes)))
    return whole.finish()
