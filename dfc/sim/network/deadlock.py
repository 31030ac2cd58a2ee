"""The errors and warnings of a network that is deadlocked, never ends, or drops tokens."""

from collections.abc import Mapping, Sequence

import networkx as nx

from dfc.ir.network import EMPTY, FULL, Network, waits_label
from dfc.util.errors import KernelError, warn


class DeadlockError(KernelError):
    """Every kernel that is left waits for another."""


def deadlock(network: Network, waits: Mapping[str, int], ticks: Sequence[int]) -> KernelError:
    """Explains a deadlock by the cycles of the wait-for graph.

    `waits` has the EMPTY and FULL bits of each link, and `ticks` each kernel's count.
    """
    waiting = nx.MultiDiGraph()
    for label, link in network.links.items():
        if waits[label] & EMPTY:
            waiting.add_edge(link.sink, link.source, (label, EMPTY))
        if waits[label] & FULL:
            waiting.add_edge(link.source, link.sink, (label, FULL))
    # Kernels outside a ring of waits only suffer from it.
    rings = {n: i for i, ring in enumerate(nx.strongly_connected_components(waiting)) for n in ring}
    edges = sorted(edge for edge in waiting.edges if rings[edge[0]] == rings[edge[1]])

    lines = [f"The manager {network.name!r} is deadlocked:"]
    for waiter, other, (label, why) in edges:
        what = "send a token on" if why == EMPTY else "take a token from the full link"
        lines.append(
            f"  {network.kernels[waiter].name}, after {ticks[waiter]} ticks, "
            f"waits for {network.kernels[other].name} to {what} {label}"
        )
    full = [label for _, _, (label, why) in edges if why == FULL]
    if full:
        lines.append(
            f"Make room with .buffered(depth) on the channel of {full[0]}, whose depth is "
            f"{network.links[full[0]].depth}; or let the kernels take tokens at the rates at which "
            "they are sent."
        )
    else:
        lines.append(
            "A ring needs a first token: let one kernel send before it takes, by disabling its "
            "input on the first tick, as with enable=k.counter() > 0."
        )
    return DeadlockError("\n".join(lines))


def deadlock_in(status: Mapping[str, int]) -> KernelError | None:
    """The deadlock that a stuck core's status registers show, or None if they show none."""
    prefix = waits_label("")
    links = [x.removeprefix(prefix) for x, bits in status.items() if x.startswith(prefix) and bits]
    if not links:
        return None
    return DeadlockError(
        f"The manager is deadlocked, with kernels waiting on {', '.join(links)}. Run it with "
        'engine="golden", which says who waits for whom and what to change.'
    )


def endless(network: Network) -> KernelError:
    """The error for a network that runs on without taking tokens from the host."""
    return KernelError(
        f"The kernels of {network.name!r} go on without taking a token from the host, so the "
        f"run may never end. Limit {network.kernels[0].name} with ticks=, and see that every other "
        "kernel keeps an input enabled."
    )


def warn_of_leftovers(
    network: Network, sent: Mapping[str, int], taken: Sequence[Mapping[str, int]]
) -> None:
    """Warns of links whose sink ended with tokens left. `taken` has each kernel's counts.

    A ring always ends with tokens in it, so its links are left out.
    """
    flow = nx.DiGraph((link.source, link.sink) for link in network.links.values())
    for label, link in network.links.items():
        took = taken[link.sink][label]
        if took < sent[label] and not nx.has_path(flow, link.sink, link.source):
            warn(
                f"{network.kernels[link.sink].name} took {took} of the {sent[label]} tokens on "
                f"{label}, and ended when another of its inputs had too few to go on. The rest "
                "were dropped. Give ticks= if that is meant."
            )
