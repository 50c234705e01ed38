"""The public tag assignments as one hypergraph, and its sparse matrices as of a past moment."""

import struct
from functools import cached_property
from typing import Any, cast

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost

USER, RESOURCE, TAG = KINDS = range(3)
Floats = NDArray[np.float64]
_EDGE = np.dtype([("time", "f8"), ("nodes", "i4", 3)])
_pack = struct.Struct("=d3i").pack


class Matrices:
    """The graph of the assignments made before some time."""

    def __init__(self, edges: NDArray[np.void], graph: "Graph") -> None:
        self.times, self.nodes = edges["time"], edges["nodes"].T.copy()
        self.numbers, self.sizes = graph.numbers, list(graph.sizes)
        self.tag_names = {number: tag for tag, number in graph.numbers[TAG].items()}
        self.degrees = [np.bincount(self.nodes[k], minlength=self.sizes[k]) for k in KINDS]
        self._unit_rows: dict[int, Any] = {}

    def node(self, kind: int, name: str | None) -> int | None:
        number = self.numbers[kind].get(name or "", self.sizes[kind])
        return number if number < self.sizes[kind] and self.degrees[kind][number] else None

    def counts(self, rows: int, columns: int) -> Any:
        """How many assignments join each pair of nodes of two kinds."""
        from scipy.sparse import csr_array

        places = self.nodes[rows], self.nodes[columns]
        shape = self.sizes[rows], self.sizes[columns]
        return csr_array((np.ones(len(self.times)), places), shape)

    def cosines(self, user: int, kind: int) -> Floats:
        """Every user's similarity to this one, by tag counts or by the set of resources."""
        if kind not in self._unit_rows:
            rows = self.counts(USER, kind)
            if kind == RESOURCE:
                rows.data[:] = 1
            rows.data /= np.sqrt((rows * rows).sum(axis=1)).repeat(np.diff(rows.indptr))
            self._unit_rows[kind] = rows
        rows, own = self._unit_rows[kind], np.zeros(self.sizes[kind])
        part = slice(*rows.indptr[user : user + 2])
        own[rows.indices[part]] = rows.data[part]
        return cast("Floats", rows @ own)

    @cached_property
    def latest_edges(self) -> NDArray[np.intp]:
        """The assignments that each user made last."""
        latest = np.full(self.sizes[USER], -np.inf)
        np.maximum.at(latest, self.nodes[USER], self.times)
        return np.flatnonzero(self.times == latest[self.nodes[USER]])

    def spread(self, preference: Floats, damping: float, steps: int) -> Floats:
        """The tags' weights after `steps` of passing weight on, and adding the preference anew."""
        order, to_all, to_tags = self._spreading
        weights = ordered = preference[order]
        for _ in range(steps - 1):
            weights = damping * (to_all @ weights) + ordered
        return cast("Floats", damping * (to_tags @ weights) + preference[-self.sizes[TAG] :])

    @cached_property
    def _spreading(self) -> tuple[NDArray[np.intp], Any, Any]:
        """An order of all nodes, and the share of its weight that each passes to each other."""
        from scipy.sparse import block_array

        blocks = [[None if a == b else self.counts(a, b) for b in KINDS] for a in KINDS]
        matrix = cast("Any", block_array(blocks, format="csr"))
        matrix.data /= 2 * np.concatenate(self.degrees)[matrix.indices]
        # With rows in order of length, the processor foresees where each ends: a quarter faster.
        order = np.diff(matrix.indptr).argsort()
        matrix.indices = order.argsort().astype(matrix.indices.dtype)[matrix.indices]
        return order, matrix[order], matrix[-self.sizes[TAG] :]


class Graph(Struct, array_like=True, dict=True):
    numbers: list[dict[str, int]] = []  # by kind of node
    sizes: list[int] = []
    edges: bytearray = bytearray()
    # By user and resource: the post's edges among this many first ones are void.
    removed: dict[int, int] = {}

    _built = cast("tuple[float, Matrices] | None", None)

    def before(self, time: float) -> Matrices | None:
        if self._built is None or self._built[0] != time:
            edges = self._standing()
            edges = edges[edges["time"] < time]
            if not len(edges):
                return None
            self._built = time, Matrices(edges, self)
        return self._built[1]

    def add(self, post: StoredPost) -> None:
        if not self.sizes:
            self.numbers, self.sizes = [{}, {}, {}], [0, 0, 0]
        user, resource = self._number(USER, post.user), self._number(RESOURCE, post.resource)
        for tag, time in post.assignments().items():
            self.edges += _pack(time, user, resource, self._number(TAG, tag))
            if self._built and time < self._built[0]:
                self._built = None

    def remove(self, post: StoredPost) -> None:
        key = self.numbers[USER][post.user] << 32 | self.numbers[RESOURCE][post.resource]
        self.removed[key] = len(self.edges) // _EDGE.itemsize
        if self._built and post.created < self._built[0]:
            self._built = None

    def purge(self) -> None:
        """Drop the names that no assignment has, so that erasure leaves nothing."""
        nodes, self._built = self._standing()["nodes"], None
        for kind, numbers in enumerate(self.numbers):
            used = set(nodes[:, kind].tolist())
            self.numbers[kind] = {name: n for name, n in numbers.items() if n in used}

    def _standing(self) -> NDArray[np.void]:
        """The edges, after one pass for all removals since the last call."""
        edges = np.frombuffer(self.edges, _EDGE)
        if self.removed:
            keys, ends = np.array(sorted(self.removed.items())).T
            posts = edges["nodes"][:, USER].astype(np.int64) << 32 | edges["nodes"][:, RESOURCE]
            places = keys.searchsorted(posts) % len(keys)
            edges = edges[(keys[places] != posts) | (np.arange(len(edges)) >= ends[places])]
            self.edges, self.removed = bytearray(edges.tobytes()), {}
        return edges

    def _number(self, kind: int, name: str) -> int:
        number = self.numbers[kind].setdefault(name, self.sizes[kind])
        self.sizes[kind] += number == self.sizes[kind]
        return number


class Graphs(Index):
    """One record, under the key ""."""

    name = "graph"

    def open(self) -> None:
        self.graphs = self.table(Graph, Graph)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if old and old.public and old.tags:
            self.graphs.edit("").remove(old)
        if new and new.public and new.tags:
            self.graphs.edit("").add(new)

    def purge(self) -> None:
        self.graphs.edit("").purge()
