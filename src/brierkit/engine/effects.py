"""Two-way fixed effects: value = entrant's effect + question's effect, by weighted least squares.

The questions' effects are eliminated, and the entrants' found by conjugate gradients, each step
of which is two passes over the cells. No entrant-by-entrant matrix is formed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from brierkit.arrays import Floats, Ints, dense, sum_by
from brierkit.runtime import cached_property

TOLERANCE = 1e-15  # of each step, against the size of the values


@dataclass(frozen=True)
class Effects:
    """Entrants' effects have a weighted mean of zero in each component. No cells give zero."""

    entrant: Floats
    question: Floats


@dataclass(frozen=True)
class Design:
    """Who answered what: a cell for each pair at most, and every weight above zero."""

    entrant: Ints
    question: Ints
    weight: Floats
    entrants: int
    questions: int

    @cached_property
    def host(self) -> Ints:
        """For each question, one of its entrants."""
        host = np.zeros(self.questions, dtype=np.int64)
        host[self.question] = self.entrant
        return host

    @cached_property
    def component(self) -> Ints:
        """For each entrant, a number shared by all whom a chain of questions links to them."""
        parent = np.arange(self.entrants)
        one, other = self.entrant, self.host[self.question]
        while len(one):
            np.minimum.at(parent, np.maximum(one, other), np.minimum(one, other))
            while ((grandparent := parent[parent]) != parent).any():
                parent = grandparent
            one, other = parent[one], parent[other]
            apart = np.flatnonzero(one != other)
            one, other = one[apart], other[apart]
        return dense(parent)[1]

    @cached_property
    def entrant_weight(self) -> Floats:
        return sum_by(self.entrant, self.weight, self.entrants)

    @cached_property
    def question_weight(self) -> Floats:
        return np.asarray(self._matrix.T @ np.ones(self.entrants))

    @cached_property
    def information(self) -> Floats:
        """Each entrant's weight, less the part in which they are compared with themselves."""
        others = 1 - self.weight / self.question_weight[self.question]
        return sum_by(self.entrant, self.weight * others, self.entrants)

    def question_means(self, values: Floats) -> Floats:
        total = sum_by(self.question, self.weight * values, self.questions)
        return total * _inverse(self.question_weight)

    def fit(self, values: Floats) -> Effects:
        """The effects that fit a finite value for each cell."""
        means = self.question_means(values)
        pull = sum_by(self.entrant, self.weight * (values - means[self.question]), self.entrants)
        scale = np.abs(values).max(initial=0)
        effect = self.solve(pull[:, None], TOLERANCE * scale)[:, 0]
        return Effects(effect, means - self._matrix.T @ effect * _inverse(self.question_weight))

    def pull(self, by_entrant: Floats, by_question: Floats) -> Floats:
        """What `solve` takes, where each cell's value is its entrant's times its question's."""
        means = (
            by_question * (self._matrix.T @ by_entrant) * _inverse(self.question_weight)[:, None]
        )
        pull: Floats = by_entrant * (self._matrix @ by_question) - self._matrix @ means
        return pull

    def solve(self, pull: Floats, tolerance: float) -> Floats:
        """The entrants' effects for each column of their weighted gaps from the question means."""
        matrix, own = self._matrix, self.entrant_weight[:, None]
        per_question = _inverse(self.question_weight)[:, None]
        per_entrant = _inverse(self.information)[:, None]
        effect, direction = np.zeros_like(pull), np.zeros_like(pull)
        residual, previous = pull, np.zeros(pull.shape[1])
        spread = self._spreader(self.information)
        for _ in range(100 + 10 * min(self.entrants, self.questions)):
            # Rounding must not build up in the level, which the cells say nothing about.
            residual = residual - spread(residual)
            step = residual * per_entrant
            if np.abs(step).max(initial=0) <= tolerance:
                break
            size = np.einsum("ij,ij->j", residual, step)
            direction = step + direction * (size * _inverse(previous))
            moved = own * direction - matrix @ (per_question * (matrix.T @ direction))
            length = size * _inverse(np.einsum("ij,ij->j", direction, moved))
            effect += length * direction
            residual, previous = residual - length * moved, size
        level = self._spreader(self.entrant_weight)(effect * own) * _inverse(own)
        return effect - level

    @cached_property
    def _matrix(self) -> Any:
        return sparse_table(
            self.weight, self.question, self.entrant, self.questions, self.entrants
        ).T

    def _spreader(self, weight: Floats) -> Callable[[Floats], Floats]:
        """Deals each component's total of each column to its entrants, by weight."""
        component, each = self.component, np.arange(self.entrants)
        shape = self.entrants, int(component.max(initial=-1)) + 1
        share = weight * _inverse(sum_by(component, weight, shape[1]))[component]
        gathered = sparse_table(np.ones_like(share), each, component, *shape).T
        dealt = sparse_table(share, each, component, *shape)
        return lambda values: dealt @ (gathered @ values)


def sparse_table(values: Floats, row: Ints, column: Ints, *shape: int) -> Any:
    """A sparse matrix of values that each have a place of their own."""
    from scipy import sparse

    table = sparse.coo_array((values, (row, column)), shape=shape)
    table.has_canonical_format = True  # spares sorting each row to look for repeats
    return table.tocsr()


def _inverse(values: Floats) -> Floats:
    inverse: Floats = np.divide(1, values, out=np.zeros_like(values), where=values > 1e-300)
    return inverse
