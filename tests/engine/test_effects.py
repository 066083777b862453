import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from brierkit.stats.effects import Design


def random_design(seed, density, spread=1.0):
    rng = np.random.default_rng(seed)
    entrants, questions = rng.integers(1, 14, 2)
    entrant, question = np.nonzero(rng.random((entrants, questions)) < density)
    weight = rng.lognormal(0, spread, len(entrant))
    return Design(entrant, question, weight, entrants, questions), rng.random(len(entrant))


designs = st.builds(random_design, st.integers(0, 10**6), st.sampled_from([0.1, 0.2, 0.5, 1]))


@given(designs)
def test_fit_matches_least_squares_on_dummies(case):
    design, values = case
    dummies = np.hstack(
        [np.eye(design.entrants)[design.entrant], np.eye(design.questions)[design.question]]
    )
    root = np.sqrt(design.weight)
    expected = dummies @ np.linalg.lstsq(dummies * root[:, None], values * root)[0]
    effects = design.fit(values)
    fitted = effects.entrant[design.entrant] + effects.question[design.question]
    assert fitted == pytest.approx(expected, abs=1e-12)
    level = np.bincount(design.component, effects.entrant * design.entrant_weight)
    assert level == pytest.approx(0, abs=1e-12)


@given(designs)
def test_components_match_scipy(case):
    design, _ = case
    answered = sparse.coo_array(
        (design.weight, (design.entrant, design.question)), (design.entrants, design.questions)
    )
    expected = connected_components(answered @ answered.T)[1]
    ours = design.component
    assert ((ours[:, None] == ours) == (expected[:, None] == expected)).all()


def test_a_long_chain_recovers_its_effects_in_any_order():
    rng = np.random.default_rng(0)
    question = np.repeat(np.arange(500), 2)
    entrant = rng.permutation(501)[question + np.tile([0, 1], 500)]
    truth, weight = rng.random(501), rng.uniform(0.1, 1, 1000)
    values = truth[entrant] + rng.random(500)[question]
    for order in (np.arange(1000), rng.permutation(1000)):
        design = Design(entrant[order], question[order], weight[order], 501, 500)
        expected = truth - np.average(truth, weights=design.entrant_weight)
        assert design.fit(values[order]).entrant == pytest.approx(expected, abs=1e-11)
