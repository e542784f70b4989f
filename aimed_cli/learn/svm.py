"""A one-against-one RBF support vector machine: LIBSVM's solver, with kernels from BLAS.

LIBSVM computes a kernel one pair at a time, some thirty times slower than a matrix product. So it
is given finished kernels. Those of a large set would not fit, but only the support vectors shape
the solution: it is found on a working set, which grows until no other row is inside the margin.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn.svm import SVC

from aimed_cli.compare.pairwise import distance_strips, pairwise_distances
from aimed_cli.compute.arrays import codes_of, ranks
from aimed_cli.compute.device import Array
from aimed_cli.compute.resources import current, progress, require_memory
from aimed_cli.compute.rows import Rows, row_bytes, rows_per_block, spans
from aimed_cli.compute.workers import map_threads

# Small classes are solved together, in bundles of about this many rows, to spare calls.
BUNDLE_ROWS = 1_500

# A working set starts with this many rows of each class, and can double in a round.
FIRST_ROWS = 400

# LIBSVM's own stopping tolerance.
TOLERANCE = 1e-3

# Distances, the float64 kernel, and a fold's part of it.
KERNEL_BYTES = 16


@dataclass(frozen=True)
class Contests:
    """The solution for every pair of classes."""

    support: Array  # indices of the support vectors, in order of class
    classes: Array  # their classes
    weights: Array  # [vector, c]: its α in the contest between its own class and c
    biases: Array  # [c, d]: in favour of c against d

    def margins(self, kernel: Array) -> Array:
        """Return [row, c, d]: how far each row is on c's side against d."""
        n_classes = len(self.biases)
        ends = np.searchsorted(self.classes, np.arange(n_classes + 1))
        pulls = np.empty((len(kernel), n_classes, n_classes))
        for index, own in enumerate(map(slice, ends, ends[1:])):
            pulls[:, index] = kernel[:, own] @ self.weights[own]
        return np.asarray(pulls - pulls.mT + self.biases)

    def winners(self, kernel: Array) -> Array:
        blocks = spans(len(kernel), rows_per_block(3 * self.biases.nbytes, at_least=32))
        votes = ((self.margins(kernel[span]) > 0).sum(axis=2) for span in blocks)
        return np.concatenate([counts.argmax(axis=1) for counts in votes])


@dataclass(frozen=True)
class Parameters:
    penalty: float  # C
    gamma: float


@dataclass(frozen=True)
class Machine:
    parameters: Parameters
    contests: Contests
    vectors: Array

    def predict(self, queries: Rows) -> Array:
        def block_winners(span: slice) -> Array:
            strips = distance_strips(queries[span], self.vectors)
            kernels = (rbf_kernel(strip, self.parameters.gamma) for strip in strips)
            return np.concatenate([self.contests.winners(kernel) for kernel in kernels])

        step = rows_per_block(row_bytes(queries) + KERNEL_BYTES * len(self.vectors), at_least=500)
        return np.concatenate(list(map_threads(block_winners, spans(len(queries), step))))


def require_room(rows: Rows, classes: Array) -> None:
    """Refuse at once a set whose support vectors and their weights might not fit in memory."""
    require_memory(
        len(rows) * (row_bytes(rows) + 8 * (int(classes.max()) + 1)),
        f"An SVM on {len(rows):,} images",
        "Add --pca, use fewer images",
    )


def train(rows: Rows, classes: Array, parameters: Parameters, seed: int = 0) -> Machine:
    """Fit a machine to `rows`, whose `classes` are numbered from 0."""
    sizes = np.bincount(classes)
    bundle_of = codes_of((np.cumsum(sizes) - sizes) // BUNDLE_ROWS)[classes]
    bundles = list(combinations(range(bundle_of.max() + 1), 2)) or [(0, 0)]
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))

    def solve_bundles(pair: tuple[int, int]) -> tuple[Array, Contests]:
        members = order[np.isin(bundle_of[order], pair)]
        return members, _solve_in_rounds(rows[members], codes_of(classes[members]), parameters)

    weights, biases = np.zeros((len(rows), len(sizes))), np.zeros((len(sizes),) * 2)
    with progress("Training the SVM", len(bundles)) as advance, quietly():
        for members, solved in map_threads(solve_bundles, bundles):
            present = np.unique(classes[members])
            weights[np.ix_(members, present)] = 0  # a bundle's own contests are solved again
            weights[np.ix_(members[solved.support], present)] = solved.weights
            biases[np.ix_(present, present)] = solved.biases
            advance(1)
    support = order[weights[order].any(axis=1)]
    contests = Contests(support, classes[support], weights[support], biases)
    return Machine(parameters, contests, rows[support])


def quietly() -> warnings.catch_warnings[None]:
    """Silence scikit-learn's guess that labels of many small classes are not classes."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def rbf_kernel(distances: Array, gamma: float) -> Array:
    exponents = np.square(distances, dtype=np.float64)
    exponents *= -gamma
    return np.asarray(np.exp(exponents, out=exponents))


def _solve_in_rounds(rows: Array, classes: Array, parameters: Parameters) -> Contests:
    """Solve for `rows`, which are sorted by class and otherwise shuffled."""
    working = ranks(classes) < FIRST_ROWS
    while True:
        inside, outside = np.flatnonzero(working), np.flatnonzero(~working)
        solved = _solve_rows(rows[inside], classes[inside], parameters)
        solved = Contests(inside[solved.support], solved.classes, solved.weights, solved.biases)
        least = _least_margins(rows, classes, outside, solved, parameters.gamma)
        n_violators = int(np.count_nonzero(least < 1 - TOLERANCE))
        if not n_violators:
            return solved
        # Rows just outside the margin are the likeliest to cause another round.
        working[outside[np.argsort(least)[: min(len(inside), 2 * n_violators + 100)]]] = True


def _least_margins(
    rows: Array, classes: Array, which: Array, solved: Contests, gamma: float
) -> Array:
    """Return how far each of the rows `which` is on its own class's side, at the least."""
    least = np.empty(len(which))
    vectors = rows[solved.support]
    bytes_per_row = row_bytes(rows) + KERNEL_BYTES * len(vectors) + 3 * solved.biases.nbytes
    for span in spans(len(which), rows_per_block(bytes_per_row, at_least=1_000)):
        kernel = rbf_kernel(pairwise_distances(rows[which[span]], vectors), gamma)
        each = np.arange(len(kernel))
        own = classes[which[span]]
        margins = solved.margins(kernel)[each, own]
        margins[each, own] = np.inf
        least[span] = margins.min(axis=1)
    return least


def _solve_rows(rows: Array, classes: Array, parameters: Parameters) -> Contests:
    if KERNEL_BYTES * len(rows) ** 2 < current().memory / 2:
        kernel = rbf_kernel(pairwise_distances(rows), parameters.gamma)
        return solve(SVC(C=parameters.penalty, kernel="precomputed"), kernel, classes)
    solver = SVC(C=parameters.penalty, gamma=parameters.gamma, cache_size=current().memory / 2**21)
    return solve(solver, rows.reshape(len(rows), -1), classes)


def solve(solver: SVC, inputs: Array, classes: Array) -> Contests:
    """Run LIBSVM, and unpack its solution."""
    solver.fit(inputs, classes)
    n_classes = len(solver.classes_)
    own = classes[solver.support_]
    # A vector's coefficients skip its own class.
    weights = np.zeros((len(own), n_classes))
    weights[own[:, None] != np.arange(n_classes)] = np.abs(solver.dual_coef_).T.ravel()
    biases = np.zeros((n_classes, n_classes))
    # For two classes scikit-learn reverses the sign.
    biases[np.triu_indices(n_classes, 1)] = solver.intercept_ * (-1 if n_classes == 2 else 1)
    return Contests(solver.support_, own, weights, biases - biases.T)
