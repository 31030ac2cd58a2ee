"""The manager that a user builds: kernels, and the channels that carry tokens between them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dfc.ir import Fix, Float, Format, Graph, Raw
from dfc.ir.network import Link, Network
from dfc.lang.manager import routing
from dfc.lang.manager.labels import relabel
from dfc.lang.stream.argument_checks import MAX_DEPTH
from dfc.lang.stream.kernel import Kernel
from dfc.util.checks import count
from dfc.util.errors import KernelError, unknown_name
from dfc.util.keywords import suggests_keywords

DEFAULT_DEPTH = 256
MAX_KERNELS = 1024
MAX_WAYS = 256


@suggests_keywords
@dataclass(frozen=True, repr=False)
class Channel:
    """The tokens of a kernel's output, or of the host. Every consumer gets them all."""

    manager: "Manager"
    source: "Instance | None"  # None is the host
    label: str
    formats: tuple[Format, ...]
    depth: int = DEFAULT_DEPTH  # of the queue to each consumer

    def buffered(self, depth: int) -> "Channel":
        """This channel, through a FIFO queue that holds `depth` tokens."""
        return replace(self, depth=count(depth, "A link's depth", MAX_DEPTH))

    def __repr__(self) -> str:
        return f"{self.source.name}.{self.label}" if self.source else self.label


@suggests_keywords
class Instance:
    """One kernel in a manager. `instance[name]` is the channel from that output."""

    def __init__(self, manager: "Manager", graph: Graph, name: str) -> None:
        self.name = name
        self.manager, self.graph = manager, graph
        self.input_formats = {node["label"]: node["formats"] for _, node in graph.find("input")}
        self.inputs: dict[str, Channel] = {}
        self.outputs = {
            node["label"]: Channel(
                manager, self, node["label"], (*graph.operand_formats(node)[1:],)
            )
            for _, node in graph.find("output")
            if "text" not in node.attrs
        }

    def __getitem__(self, name: str) -> Channel:
        if name not in self.outputs:
            raise KernelError(unknown_name(f"output of {self.name} called", name, self.outputs))
        return self.outputs[name]

    def connect(self, name: str, channel: Channel) -> None:
        """Feeds one of the kernel's inputs."""
        channel = _checked(channel, self.manager)
        if name not in self.input_formats:
            raise KernelError(
                unknown_name(f"input of {self.name} called", name, self.input_formats)
            )
        if name in self.inputs:
            raise KernelError(
                f"{self.name}.{name} is fed by {self.inputs[name]} already. "
                "To take turns between channels, use manager.join."
            )
        if channel.formats != self.input_formats[name]:
            raise KernelError(
                f"{self.name}.{name} takes {_shown(self.input_formats[name])}, but {channel} gives "
                f"{_shown(channel.formats)}. A link never converts: cast in one of the kernels."
            )
        self.inputs[name] = channel

    def __repr__(self) -> str:
        return f"<Instance {self.name}>"


@suggests_keywords
class Manager:
    """Joins kernels to each other and to the host. Compile it as you would a kernel."""

    def __init__(self, name: str = "manager") -> None:
        self.name = _text(name)
        self._instances: dict[str, Instance] = {}
        self._inputs: dict[str, Channel] = {}
        self._outputs: dict[str, Channel] = {}

    def input(self, name: str, format: Format | Sequence[Format]) -> Channel:
        """Declares a stream from the host. A list of formats makes a vector."""
        formats = tuple(format) if isinstance(format, tuple | list) else (format,)
        if not formats or not all(isinstance(each, Fix | Float | Raw) for each in formats):
            raise KernelError(f"{format!r} is not a format. Use one such as dfc.dfeInt(32).")
        channel = Channel(self, None, name, formats)
        self._inputs[_unused(name, self._inputs, "an input")] = channel
        return channel

    def output(self, name: str, channel: Channel) -> None:
        """Sends a channel's tokens to the host."""
        self._outputs[_unused(name, self._outputs, "an output")] = _checked(channel, self)

    def add(
        self,
        kernel: Kernel,
        inputs: Mapping[str, Channel] | None = None,
        *,
        name: str | None = None,
    ) -> Instance:
        """Adds a kernel. Inputs left out here are connected later, which is how to close a ring."""
        if not isinstance(kernel, Kernel):
            raise KernelError(f"{kernel!r} is not a kernel. Put @dfc.kernel above its function.")
        if not isinstance(inputs, Mapping | None):
            raise KernelError(f"Give the inputs by name, as in {{'x': channel}}, not {inputs!r}.")
        if len(self._instances) == MAX_KERNELS:
            raise KernelError(f"A manager holds at most {MAX_KERNELS} kernels. Merge some.")
        name = _numbered(kernel.name, self._instances) if name is None else name
        instance = Instance(self, kernel.trace(), _unused(name, self._instances, "a kernel"))
        for label, channel in (inputs or {}).items():
            instance.connect(label, channel)
        self._instances[name] = instance
        return instance

    def split(self, channel: Channel, ways: int, *, run: int = 1) -> list[Channel]:
        """Deals a channel's tokens out in turn, `run` at a time."""
        instance = self.add(self._router(routing.split, channel, ways, run), {"in": channel})
        return list(instance.outputs.values())

    def join(self, channels: Sequence[Channel], *, run: int = 1) -> Channel:
        """Takes `run` tokens from each channel in turn, until one has none left."""
        if not isinstance(channels, Sequence) or not channels:
            raise KernelError(f"join takes a list of channels, not {channels!r}.")
        inputs = {f"in{way}": channel for way, channel in enumerate(channels)}
        return self.add(self._router(routing.join, channels[0], len(inputs), run), inputs)["out"]

    def _router(self, kernel: Kernel, channel: Channel, ways: int, run: int) -> Kernel:
        return kernel(
            formats=_checked(channel, self).formats,
            ways=count(ways, "The number of ways", MAX_WAYS),
            run=count(run, "run", MAX_DEPTH),
        )

    def __repr__(self) -> str:
        return f"<Manager {self.name}: {', '.join(self._instances)}>"

    def _repr_svg_(self) -> str:
        from dfc.ir.drawing.graphs import draw_network  # Graphviz is slow to import

        return draw_network(self.trace())

    def trace(self) -> Network:
        """Checks that everything is connected, and gives the network."""
        instances = list(self._instances.values())
        consumers: list[Consumer] = [(x, *pair) for x in instances for pair in x.inputs.items()]
        consumers += [(None, *pair) for pair in self._outputs.items()]
        self._check_whole(consumers)
        for channel in self._inputs.values():
            consumers = self._relay(channel, consumers, instances)
        return _link(self.name, instances, consumers)

    def _check_whole(self, consumers: list["Consumer"]) -> None:
        if not self._instances and not self._outputs:
            raise KernelError(
                f"The manager {self.name!r} is empty. Add a kernel with .add(kernel)."
            )
        taken = {(channel.source, channel.label) for _, _, channel in consumers}
        channels = list(self._inputs.values())
        for instance in self._instances.values():
            channels += instance.outputs.values()
            for label in (
                label for label in instance.input_formats if label not in instance.inputs
            ):
                raise KernelError(
                    f"Nothing feeds {instance.name}.{label}. Call .connect({label!r}, channel) on "
                    "what manager.add gave."
                )
        for channel in channels:
            if (channel.source, channel.label) not in taken:
                raise KernelError(
                    f"Nothing takes the tokens of {channel}. Feed a kernel with it, or send it to "
                    "the host with manager.output(name, channel)."
                )

    def _relay(
        self, host: Channel, consumers: list["Consumer"], instances: list[Instance]
    ) -> list["Consumer"]:
        """Puts a kernel behind a host's input, unless that feeds just one kernel as it is."""
        fed = [
            consumer for consumer in consumers if replace(consumer[2], depth=DEFAULT_DEPTH) == host
        ]
        if len(fed) == 1 and fed[0][0] and fed[0][2] == host:
            return consumers
        name = _numbered(host.label, {instance.name: instance for instance in instances})
        relay = Instance(self, routing.relay(formats=host.formats).trace(), name)
        instances.append(relay)
        moved = [(sink, label, relay["out"].buffered(c.depth)) for sink, label, c in fed]
        return [
            *(consumer for consumer in consumers if consumer not in fed),
            (relay, "in", host),
            *moved,
        ]


# A kernel's input, or with None one of the host's, and the channel that feeds it.
Consumer = tuple[Instance | None, str, Channel]


def _checked(channel: object, manager: Manager) -> Channel:
    if not isinstance(channel, Channel) or channel.manager is not manager:
        raise KernelError(
            f"{channel!r} is not a channel of the manager {manager.name!r}. Get one from its "
            "input(name, format), or from a kernel that it holds, as in instance['y']."
        )
    return channel


def _link(name: str, instances: list[Instance], consumers: list[Consumer]) -> Network:
    places = {instance: place for place, instance in enumerate(instances)}
    inputs: dict[Instance, dict[str, str]] = {instance: {} for instance in instances}
    outputs: dict[Instance, dict[str, list[str]]] = {instance: {} for instance in instances}
    links = {}
    for sink, port, channel in consumers:
        source, label = channel.source, port if sink is None else channel.label
        if source and sink:
            label = f"{channel} -> {sink.name}.{port}"
            links[label] = Link(places[source], places[sink], channel.depth)
        if source:
            outputs[source].setdefault(channel.label, []).append(label)
        if sink:
            inputs[sink][port] = label
    kernels = tuple(relabel(x.graph, x.name, inputs[x], outputs[x]) for x in instances)
    network = Network(name, kernels, links)
    _check_labels(network)
    return network


def _check_labels(network: Network) -> None:
    """Names with dots in them can run together."""
    nodes, kernels = network.outline.find, network.kernels
    groups = [
        [node["label"] for _, node in nodes("input", "take")],
        [node["label"] for _, node in nodes("output", "give", "status")],
        [*(node["label"] for _, node in nodes("scalar")), *(n for k in kernels for n in k.lengths)],
        [label for graph in kernels for label in graph.memories],
    ]
    for label, uses in (entry for group in groups for entry in Counter(group).items()):
        if uses > 1:
            raise KernelError(f"Two things in the manager are called {label!r}. Rename one.")


def _text(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise KernelError(f"A name must be some text, not {name!r}.")
    return name


def _unused(name: Any, taken: Mapping[str, Any], kind: str) -> str:
    if _text(name) in taken:
        raise KernelError(f"The manager has {kind} called {name!r} already. Choose another name.")
    return name


def _numbered(name: str, taken: Mapping[str, Any]) -> str:
    names = (f"{name}_{number}" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *names) if each not in taken)


def _shown(formats: tuple[Format, ...]) -> str:
    return str(formats[0] if len(formats) == 1 else list(formats))
