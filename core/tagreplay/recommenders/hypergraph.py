"""The public tag assignments as one hypergraph, in sparse matrices."""

from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

USER, RESOURCE, TAG = KINDS = range(3)
Floats = NDArray[np.float64]


class Matrices:
    """The graph of some assignments. Its nodes are numbered by kind, in the order of their ids."""

    def __init__(self, edges: NDArray[np.void]) -> None:
        found = [
            np.unique(edges[kind], return_inverse=True) for kind in ("user", "resource", "tag")
        ]
        self.times, self.nodes = edges["time"], np.array([n for _, n in found], np.int32)
        self.ids = [ids for ids, _ in found]
        self.sizes = [len(ids) for ids in self.ids]
        self.degrees = [np.bincount(self.nodes[kind]) for kind in KINDS]
        self._unit_rows: dict[int, Any] = {}

    def node(self, kind: int, name: int) -> int | None:
        number = int(self.ids[kind].searchsorted(name))
        return number if number < self.sizes[kind] and self.ids[kind][number] == name else None

    def counts(self, rows: int, columns: int) -> Any:
        """How many assignments join each pair of nodes of two kinds."""
        from scipy.sparse import csr_array

        places = self.nodes[rows], self.nodes[columns]
        shape = self.sizes[rows], self.sizes[columns]
        matrix = csr_array((np.ones(len(self.times)), places), shape)
        matrix.sum_duplicates()  # SciPy 1.13.0 leaves them apart
        return matrix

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
