"""List scheduling of a block's nodes, to hide latency and to bring calls of one block together."""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterator

from dfc.ir import Graph

TURN = 6  # nodes of one path in a row; fewer would keep more values in registers


def in_batches(graph: Graph, batched: Container[Graph]) -> Iterator[list[int]]:
    """Yields the nodes in topological order: each alone, but calls to a `batched` block together.

    Calls wait while anything else is ready. Then the one with most calls after it goes first.
    """
    calls = {index for index, node in graph.find("call") if node["block"] in batched}
    readers: list[list[int]] = [[] for _ in graph.nodes]
    urgency = [0] * len(graph.nodes)
    for index, node in reversed(list(enumerate(graph.nodes))):
        urgency[index] += index in calls
        for arg in node.args:
            readers[arg].append(index)
            urgency[arg] = max(urgency[arg], urgency[index])
    missing = [len(node.args) for node in graph.nodes]
    rank = _ranks(graph)
    ready = sorted((rank[index], index) for index, count in enumerate(missing) if not count)
    waiting: dict[Graph, list[int]] = defaultdict(list)
    while ready or waiting:
        if not ready:
            batch = waiting.pop(max(waiting, key=lambda b: max(urgency[i] for i in waiting[b])))
        elif (index := heapq.heappop(ready)[1]) in calls:
            waiting[graph[index]["block"]].append(index)
            continue
        else:
            batch = [index]
        yield batch
        for reader in (reader for index in batch for reader in readers[index]):
            missing[reader] -= 1
            if not missing[reader]:
                heapq.heappush(ready, (rank[reader], reader))


def _ranks(graph: Graph) -> list[tuple[int, int]]:
    """The keys that order the nodes which are ready.

    First come those that the earliest look-up needs. Then the longest paths advance in turns, so
    that the processor finds independent work side by side.
    """
    before: list[int] = []
    for node in graph.nodes:
        before.append(max((before[arg] + (graph[arg].op == "rom") for arg in node.args), default=0))
    rank = [before[i] if node.op == "rom" else len(before) for i, node in enumerate(graph.nodes)]
    after = [0] * len(before)  # the length of the longest path from each node
    for index, node in reversed(list(enumerate(graph.nodes))):
        for arg in node.args:
            rank[arg], after[arg] = min(rank[arg], rank[index]), max(after[arg], after[index] + 1)
    return [(first, -(length // TURN)) for first, length in zip(rank, after, strict=True)]
