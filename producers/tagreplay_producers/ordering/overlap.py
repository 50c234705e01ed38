"""Telling a source's equal events apart, and leaving out those that another source has too."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagreplay.blocks import OCCURRENCE_STEP, Block, Fingerprints


def without_overlap(block: Block, hashes: Fingerprints, sources: NDArray[np.uint32]) -> Block:
    """The block with its final fingerprints, and only the first event that has each.

    The content hashes and sources end with those of the block, and may start with earlier ones.
    """
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return block
    equals = np.flatnonzero(repeated.take(repeated.searchsorted(hashes), mode="clip") == hashes)
    fingerprints, first = hashes.copy(), np.ones(len(hashes), bool)
    fingerprints[equals], first[equals] = _numbered(hashes[equals], sources[equals]), False
    first[equals[np.unique(fingerprints[equals], return_index=True)[1]]] = True
    own = slice(len(hashes) - len(block), None)
    return replace(block, fingerprints=fingerprints[own]).only(first[own])


def _numbered(hashes: Fingerprints, sources: NDArray[np.uint32]) -> Fingerprints:
    """Each content hash, varied by how many equal events its source had before it."""
    order = np.lexsort((sources, hashes))
    hashes, sources = hashes[order], sources[order]
    places = np.arange(len(hashes), dtype=np.uint64)
    starts = places.copy()
    starts[1:][(hashes[1:] == hashes[:-1]) & (sources[1:] == sources[:-1])] = 0
    fingerprints = np.empty(len(hashes), np.uint64)
    fingerprints[order] = hashes + (places - np.maximum.accumulate(starts)) * OCCURRENCE_STEP
    return fingerprints
