"""Applying a recalibration map to tables and data frames as people have them."""

import numpy as np
import polars as pl
import pytest

import brierkit as bk
from brierkit.views.documents.recalibrate import chance

LOG = pl.DataFrame({"p": [0.9] * 200, "outcome": [1, 1, 1, 0, 0] * 40})
SOUND = LOG.with_columns(p=0.6)
TWO = pl.concat(
    [
        LOG.with_columns(forecaster=pl.lit("a model with a rather long name")),
        SOUND.with_columns(forecaster=pl.lit("Bob")),
    ]
)


def test_columns_for_options_are_never_matched_by_a_guess():
    p = np.random.default_rng(0).dirichlet(np.ones(3), 200)
    table = pl.DataFrame(p, schema=["p_home", "p_draw", "p_away"], orient="row")
    outcome = pl.Series(["home", "home", "home", "draw", "away"] * 40)
    result = bk.recalibrate(table.with_columns(outcome=outcome))
    expected = result.apply([[0.5, 0.3, 0.2]])
    shuffled = pl.DataFrame({"Away": [0.2], "Home": [0.5], "Draw": [0.3]})
    assert result.apply(shuffled) == pytest.approx(expected)
    assert result.apply(pl.DataFrame(np.array([[0.5, 0.3, 0.2]]))) == pytest.approx(expected)
    with pytest.raises(bk.InputError, match="Rename them"):
        result.apply(shuffled.rename({"Away": "visitors"}))


def test_columns_for_yes_and_no_are_matched_by_name():
    result = bk.recalibrate(LOG)
    yes = float(result.apply(0.9))
    assert result.apply(pl.DataFrame({"yes": [0.9], "no": [0.1]}))[0, 1] == pytest.approx(yes)
    assert result.apply(pl.DataFrame({"chance": [0.9]}))[0, 0] == pytest.approx(yes)
    with pytest.raises(bk.InputError, match="Rename them"):
        result.apply(pl.DataFrame({"win": [0.9], "lose": [0.1]}))


def test_a_copy_keeps_signed_numbers_and_guards_formulas(tmp_path):
    cells = ["-3.5", "+150", "-1e-05", "-2%", "-1+2", "=1"]
    pl.DataFrame({"p": [0.9] * 6, "memo": cells}).write_csv(tmp_path / "new.csv")
    bk.recalibrate(LOG, apply=tmp_path / "new.csv", output=tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["memo"].to_list() == [*cells[:4], "'-1+2", "'=1"]


def test_forecaster_chooses_a_saved_map_for_a_table_that_names_nobody(tmp_path):
    fitted, out = bk.recalibrate(TWO), tmp_path / "out.csv"
    bk.recalibrate(LOG, map=fitted.map, forecaster="Bob", output=out)
    assert pl.read_csv(out)["p_recalibrated"][0] == pytest.approx(fitted.apply(0.9, "Bob"))


def test_advice_for_several_forecasters_fits_a_terminal():
    assert "for 90% say 6" in str(bk.recalibrate(TWO))


def test_what_cannot_be_copied_is_explained_and_nothing_is_written(tmp_path):
    out = tmp_path / "out.csv"
    with pytest.raises(bk.UsageError, match="same file"):
        bk.recalibrate(LOG, save=out, output=out)
    with pytest.raises(bk.UsageError, match="groups"):
        bk.recalibrate(LOG.with_columns(topic=pl.Series(["x", "y"] * 100)), by="topic", output=out)
    with pytest.raises(bk.InputError, match="no row of the table names one"):
        bk.recalibrate(TWO, apply=LOG.with_columns(forecaster=pl.lit("Cy")), output=out)
    with pytest.raises(bk.InputError, match="several forecasters"):
        bk.recalibrate(LOG.select("outcome", p_ann="p", p_bob=pl.col("p") - 0.2), output=out)
    assert not out.exists()


def test_advice_is_never_rounded_to_certainty():
    shown = [chance(p) for p in (0, 1e-9, 0.001, 0.999, 1 - 1e-9, 1)]
    assert shown == ["0%", "under 0.1%", "0.1%", "99.9%", "over 99.9%", "100%"]


def test_a_bare_one_in_a_new_table_is_not_guessed_at(tmp_path):
    log = {"p": [1, 10, 70, 90] * 25, "outcome": [0, 0, 1, 1] * 25}
    new, out = {"question": ["a", "b"], "p": [1, 0]}, tmp_path / "out.csv"
    with pytest.raises(bk.InputError, match="1% or certainty"):
        bk.recalibrate(log, apply=new, output=out)
    result = bk.recalibrate(log, apply=new, output=out, unit="percent")
    assert pl.read_csv(out)["p_recalibrated"].to_list() == pytest.approx(result.apply([0.01, 0]))


def test_one_map_is_applied_whoever_the_rows_may_name(tmp_path):
    new = {"game": [1, 1, 2, 2], "player": ["Ann", "Bob"] * 2, "p": [0.9] * 4}
    repeated = {"question": ["a", "a"], "model": ["x", "y"], "p": [0.9, 0.9]}
    for name, table in (("new", new), ("repeated", repeated)):
        bk.recalibrate(LOG, apply=table, output=tmp_path / f"{name}.csv")
        copied = pl.read_csv(tmp_path / f"{name}.csv")
        assert copied["p_recalibrated"].to_numpy() == pytest.approx(0.6, abs=0.03)


def test_an_expression_for_p_is_used_on_the_new_table_too(tmp_path):
    fitted = LOG.select("outcome", margin=pl.lit(np.log(9)))
    new = {"margin": [np.log(9)], "share": [0.1]}
    columns = {"p": "1 / (1 + exp(-margin))"}
    bk.recalibrate(fitted, columns=columns, apply=new, output=tmp_path / "new.csv")
    assert pl.read_csv(tmp_path / "new.csv")["p_recalibrated"][0] == pytest.approx(0.6, abs=0.03)
