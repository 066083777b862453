"""Two-way fixed effects: value = entrant's effect + question's effect, by weighted least squares.

The questions' effects are eliminated, which leaves normal equations in the entrants' effects
alone. Conjugate gradients solve them, with two passes over the cells for each step. No
entrant-by-entrant matrix is formed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brierkit.arrays import Floats, Ints, dense, sum_by
from brierkit.runtime import cached_property

TOLERANCE = 1e-15  # of each step, against the size of the values


@dataclass(frozen=True)
class Effects:
    """The fitted effects. Whoever or whatever has no cells gets zero.

    The entrants' effects have a weighted mean of zero in each connected component.
    """

    entrant: Floats
    question: Floats


@dataclass(frozen=True)
class Design:
    """Who answered what: at most one cell for each pair, and every weight above zero."""

    entrant: Ints  # for each cell
    question: Ints
    weight: Floats
    entrants: int
    questions: int

    @cached_property
    def any_entrant(self) -> Ints:
        """For each question, one of the entrants who answered it."""
        entrant = np.zeros(self.questions, dtype=np.int64)
        entrant[self.question] = self.entrant
        return entrant

    @cached_property
    def component(self) -> Ints:
        """For each entrant, their connected component: all whom a chain of questions links.

        It is found by union-find, with every link merged at once in each round.
        """
        parent = np.arange(self.entrants)
        one, other = self.entrant, self.any_entrant[self.question]
        while len(one):
            np.minimum.at(parent, np.maximum(one, other), np.minimum(one, other))
            while ((grandparent := parent[parent]) != parent).any():
                parent = grandparent
            one, other = parent[one], parent[other]
            unmerged = np.flatnonzero(one != other)
            one, other = one[unmerged], other[unmerged]
        return dense(parent)[1]

    @cached_property
    def entrant_weight(self) -> Floats:
        """Each entrant's total weight."""
        return sum_by(self.entrant, self.weight, self.entrants)

    @cached_property
    def question_weight(self) -> Floats:
        """Each question's total weight."""
        return np.asarray(self._weights.T @ np.ones(self.entrants))

    @cached_property
    def information(self) -> Floats:
        """The diagonal of the normal equations: each entrant's Σ w · (1 − w / question's weight).

        That is their weight, less the part in which they are compared with themselves.
        """
        others_share = 1 - self.weight / self.question_weight[self.question]
        return sum_by(self.entrant, self.weight * others_share, self.entrants)

    def question_means(self, values: Floats) -> Floats:
        """Return each question's weighted mean of its cells' values, or 0 if it has none."""
        total = sum_by(self.question, self.weight * values, self.questions)
        return total * _reciprocal(self.question_weight)

    def fit(self, values: Floats) -> Effects:
        """Fit the effects to a finite value for each cell."""
        means = self.question_means(values)
        totals = sum_by(self.entrant, self.weight * (values - means[self.question]), self.entrants)
        tolerance = TOLERANCE * np.abs(values).max(initial=0)
        effect = self.solve(totals[:, None], tolerance)[:, 0]
        mean_effect = self._weights.T @ effect * _reciprocal(self.question_weight)
        return Effects(effect, means - mean_effect)

    def centred_totals(self, by_entrant: Floats, by_question: Floats) -> Floats:
        """Return the input of `solve` for cells whose values are `by_entrant` × `by_question`.

        Both have a column for each set of values. The cells' values are never formed.
        """
        question_totals = by_question * (self._weights.T @ by_entrant)
        means = question_totals * _reciprocal(self.question_weight)[:, None]
        totals: Floats = by_entrant * (self._weights @ by_question) - self._weights @ means
        return totals

    def solve(self, totals: Floats, tolerance: float) -> Floats:
        """Solve for the entrants' effects, by diagonally preconditioned conjugate gradients.

        `totals` holds each entrant's Σ w · (value − question's mean), with a column for each set
        of values.
        """
        weights, entrant_weight = self._weights, self.entrant_weight[:, None]
        per_question = _reciprocal(self.question_weight)[:, None]
        preconditioner = _reciprocal(self.information)[:, None]
        sum_components = self._by_component(np.ones(self.entrants)).T
        by_information = self._component_shares(self.information)

        effect, direction = np.zeros_like(totals), np.zeros_like(totals)
        residual, previous_norm = totals, np.zeros(totals.shape[1])
        for _ in range(100 + 10 * min(self.entrants, self.questions)):
            # The cells say nothing of a component's level, so rounding must not build up in it.
            residual = residual - by_information @ (sum_components @ residual)
            step = residual * preconditioner
            if np.abs(step).max(initial=0) <= tolerance:
                break
            norm = np.einsum("ij,ij->j", residual, step)
            direction = step + direction * (norm * _reciprocal(previous_norm))
            image = entrant_weight * direction - weights @ (per_question * (weights.T @ direction))
            length = norm * _reciprocal(np.einsum("ij,ij->j", direction, image))
            effect += length * direction
            residual, previous_norm = residual - length * image, norm

        by_weight = self._component_shares(self.entrant_weight)
        level: Floats = by_weight @ (sum_components @ (effect * entrant_weight))
        return effect - level * _reciprocal(entrant_weight)

    @cached_property
    def _weights(self) -> Any:
        """The weights as a sparse entrant-by-question matrix."""
        return sparse_matrix(
            self.weight, self.question, self.entrant, self.questions, self.entrants
        ).T

    def _component_shares(self, weight: Floats) -> Any:
        """Return the matrix that shares a total for each component among its entrants by weight."""
        component_weight = np.bincount(self.component, weight).astype(np.float64)
        return self._by_component(weight * _reciprocal(component_weight)[self.component])

    def _by_component(self, values: Floats) -> Any:
        """Return a sparse entrant-by-component matrix with each entrant's value in their own."""
        components = int(self.component.max(initial=-1)) + 1
        entrant = np.arange(self.entrants)
        return sparse_matrix(values, entrant, self.component, self.entrants, components)


def sparse_matrix(values: Floats, row: Ints, column: Ints, rows: int, columns: int) -> Any:
    """Build a SciPy CSR matrix from values, no two of which have the same row and column."""
    from scipy import sparse

    matrix = sparse.coo_array((values, (row, column)), shape=(rows, columns))
    matrix.has_canonical_format = True  # spares sorting each row to look for repeats
    return matrix.tocsr()


def _reciprocal(values: Floats) -> Floats:
    """Return 1 / values, or 0 where a value is not positive."""
    reciprocal: Floats = np.divide(1, values, out=np.zeros_like(values), where=values > 1e-300)
    return reciprocal
