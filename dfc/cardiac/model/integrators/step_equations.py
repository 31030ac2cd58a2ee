"""A model's equations as a step reads them: with time switches and dV/dt held through the step.

A switch in time is read at the step's middle. So an edge at a multiple of dt is on time with every
method, whatever rounding does to the sum that counts the time. And where the equations read dV/dt,
it includes the stimulus and the diffusion.
"""

from collections.abc import Callable, Collection, Mapping
from fractions import Fraction

from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.equations import equations
from dfc.cardiac.model.model import Model, dot_of
from dfc.cardiac.model.signature import DIFFUSION_TERM, Kind, Port, Signature
from dfc.ir import Graph, Level, Node, compiler_pass
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import Sources
from dfc.ir.reals.evaluate import ancestors

SWITCHES = ("lt", "le", "eq", "floor")
# Shares of a step. A switch is read just off the middle, where an edge such as 0.25 ms may lie.
_RATE_READ, _SAMPLE_READ = Fraction(127, 256), Fraction(1, 256)
_ADDED = "tissue.added_rate"  # a placeholder input for what dV/dt gets from outside the equations
# Starts the label "held:k:name" of a placeholder argument. It stands for the named time plus k dt,
# and no evaluation within a step moves it.
_HELD = "held:"


def step_equations(model: Model, runtime: tuple[str, ...]) -> Graph:
    """The model's `equations`, with placeholder arguments that `resolved` later replaces."""
    return _with_held_switches(equations(_with_added_rate(model), runtime), model.voltage)


@compiler_pass(Level.STEP)
def resolved(a: Algebra, model: Model, dt: Fraction, diffusion: int) -> Graph:
    """Finishes a block that was built on `step_equations`, by replacing the placeholders.

    `diffusion` is the node of diffusion's term of dV/dt.
    """
    given = {}
    for index, node in a.snapshot().find("arg"):
        if node["label"] == Port.input(_ADDED):
            direct = model.stimulus_variable is None
            given[index] = a.plus(diffusion, a.argument(Port.stimulus())) if direct else diffusion
        elif node["label"].startswith(_HELD):
            ahead, name = node["label"].removeprefix(_HELD).split(":", 1)
            given[index] = a.plus(a.argument(Port.state(name)), a.number(Fraction(ahead) * dt))
    return _substituted(a, given) if given else a.finish()


@cached_per_model
def sampled_variables(model: Model, runtime: tuple[str, ...], dt: Fraction, coupled: bool) -> Graph:
    """The observer: a block that computes every named variable from a step's arguments.

    It has no coupling ports. If the equations of `coupled` cells read dV/dt, it has the argument
    `DIFFUSION_TERM` instead.
    """
    graph, a = step_equations(model, runtime), Algebra(model.name)
    arguments, outputs = graph.labelled("arg"), Kind.OUTPUT.by_name(graph.labelled("ret"))
    wanted = [*outputs.values(), *arguments.values()]
    for name, value in zip(outputs, a.replay(graph.nodes, {}, wanted), strict=False):
        a.ret(Port.output(name), value)
    needed = coupled and Port.input(_ADDED) in arguments
    return resolved(a, model, dt, a.argument(DIFFUSION_TERM) if needed else a.number(0))


def _with_added_rate(model: Model) -> Model:
    voltage = model.voltage
    if voltage is None or voltage not in model.derivatives:
        return model
    whole = model.copy()
    whole.variables[dot_of(voltage)] += whole.input(_ADDED) * model.derivatives[voltage]
    return whole


def _time_states(graph: Graph, voltage: str | None) -> dict[int, tuple[str, Fraction]]:
    """The name and the rate of each state that counts the time as `Model.time` does, by node."""
    signature = Signature.of(graph)
    rates = {name: graph[rate.value] for name, rate in signature.rates.items()}
    return {
        signature.states[name].node: (name, rate["value"])
        for name, rate in rates.items()
        if name != voltage and rate.op == "const" and rate["value"] > 0
    }


@compiler_pass(Level.STEP)
def _with_held_switches(graph: Graph, voltage: str | None) -> Graph:
    """The block, with each switch in time reading a placeholder in place of the time."""
    time_states = _time_states(graph, voltage)
    if not time_states:
        return graph
    signature = Signature.of(graph)
    steady = {x.node for x in (*signature.parameters.values(), *signature.inputs.values())}
    sources = Sources(graph.nodes)

    def is_timed(index: int) -> bool:
        return not sources[index].isdisjoint(time_states)

    switches = {
        index
        for index, _ in graph.find(*SWITCHES)
        if is_timed(index) and sources[index] <= {*time_states, *steady}
    }
    if not switches:
        return graph
    a = Algebra(graph.name)
    a.replay(graph.nodes, {}, list(graph.labelled("arg").values()))
    for terminals, share in ((signature.rates, _RATE_READ), (signature.outputs, _SAMPLE_READ)):
        results = {x.port: x.node for x in terminals.values()}
        needed = ancestors(graph.nodes, results.values())
        held = [index for index in needed if index in switches]
        # A root or a quotient may be defined on one side of a switch only, so it must see the time
        # that the switch sees. Then all else does too, since a factor may cancel its pole.
        if held and any(_has_a_domain(graph[index], is_timed) for index in needed):
            held = list(time_states)
        times = {
            x: a.argument(f"{_HELD}{share * rate}:{name}")
            for x, (name, rate) in time_states.items()
        }
        given = dict(zip(held, a.replay(graph.nodes, times, held), strict=True))
        values = a.replay(graph.nodes, given, list(results.values()))
        for port, value in zip(results, values, strict=True):
            a.ret(port, value)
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
