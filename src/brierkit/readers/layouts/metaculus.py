"""A Metaculus download: question_data.csv, forecast_data.csv and score_data.csv.

A forecast's `masses` are its probabilities of each option or bin, and `slot` is the position of the
outcome among them.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts import _metaculus_questions as question_data
from brierkit.readers.layouts._exports import (
    CUT_OFF,
    Fault,
    blank,
    check_rows,
    parse_flags,
    parse_numbers,
    parse_times,
    partly_blank,
    stack_files,
    with_headers,
)
from brierkit.readers.layouts._metaculus_questions import ID, Questions, share_of_range
from brierkit.readers.parse import cells

# The headers by which each of the three files is known.
QUESTIONS = ("Question URL", "Post Curation Status", "CP Reveal Time", "Include Bots in Aggregates")
FORECASTS = ("Forecaster Count", "Probability Yes Per Category", "Continuous CDF", "Start Time")
SCORES = ("Question ID", "Score Type", "Score", "Coverage", "User Username", "User (Anonymized)")
OTHER_PARTS = ("comment_data", "key_factor_data", "question_link_data")

NAME, START, END, COUNT = "Forecaster Username", "Start Time", "End Time", "Forecaster Count"
YES, VECTOR, CDF = "Probability Yes", "Probability Yes Per Category", "Continuous CDF"
SCORED = "Probability of Resolution"
NUMERIC = Note(
    "range_scaled",
    "Under --rule crps, a Metaculus number or date is scored over the question's range, with the "
    "outcome clamped to it, and the score is divided by the range: 0 is best and 1 worst.",
)

kind, slot, masses = pl.col("kind"), pl.col("slot"), pl.col("masses")


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file is a download's questions or forecasts."""
    return bool(with_headers(files, QUESTIONS, 3) or with_headers(files, FORECASTS, 3))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read a download, and claim its comments and other parts without reading them."""
    questions, forecasts = with_headers(files, QUESTIONS, 3), with_headers(files, FORECASTS, 3)
    if not questions and not forecasts:
        return Export([])
    export = _read_download(questions, forecasts, with_headers(files, SCORES, 4), reading)
    return replace(export, claimed=[*export.claimed, *(f for f in files if f.stem in OTHER_PARTS)])


def _read_download(
    question_files: Sequence[File],
    forecast_files: Sequence[File],
    score_files: Sequence[File],
    reading: ReadOptions,
) -> Export:
    """Build the tables of people's forecasts and of questions.

    The download's scores are attached. So are its aggregates, if it lacks other people's forecasts.
    """
    if not (question_files and forecast_files):
        given = [*question_files, *forecast_files][0].name
        raise InputError(
            f"{given} is part of a Metaculus download, and needs the download's "
            f"{'forecast' if question_files else 'question'}_data.csv with all its columns. "
            "Give the whole zip or folder."
        )
    questions = Questions.of(question_files, reading)
    columns = (ID, NAME, START, END, COUNT, YES, VECTOR, CDF)
    optional = ("Forecaster ID", "Is Bot", SCORED)
    sheet = stack_files(forecast_files, columns, optional, {"Forecaster (Anonymized)": NAME})
    rows = _parse_forecasts(sheet, questions)
    sound = check_rows(sheet, _faults(rows), reading.skip_invalid)
    sheet, rows = sheet.filter(sound), rows.filter(sound)
    facts = _with_outcome_bins(questions.facts, rows)
    rows = rows.with_columns(facts["slot"].gather(rows["question"]))

    aggregate = rows["aggregate"]
    if aggregate.any() and aggregate.all():
        raise InputError(
            f"{sheet.name} holds only Metaculus's aggregates, and nobody's own forecasts. "
            "Download questions that you have forecast, while signed in."
        )
    attachments = {"metaculus scores": _scores(score_files)} if score_files else {}
    notes = [NUMERIC] if (rows["kind"] == "cdf").any() else []
    if _lacks_others(rows):
        community = sheet.filter(aggregate), rows.filter(aggregate)
        attachments["metaculus aggregates"] = _aggregates(*community, reading)
    return Export(
        [*question_files, *forecast_files, *score_files],
        [_forecast_table(sheet.filter(~aggregate), rows.filter(~aggregate))],
        [_question_table(questions.sheet, facts)],
        notes,
        {"aggregate": int(aggregate.sum()), "invalid": int((~sound).sum())},
        attachments,
    )


def _parse_forecasts(sheet: Sheet, questions: Questions) -> pl.DataFrame:
    """Parse each forecast into `p` or `masses`, and join its question's facts.

    The mass of an option that was not yet offered is null.
    """
    frame, name = sheet.frame, pl.col(NAME)
    facts = questions.facts.drop("options").with_row_index("question")
    facts = facts.with_columns(
        questions.sheet.frame[ID], width=questions.facts["options"].list.len()
    )
    anonymous = name.str.contains("^[0-9a-f]{64}$")
    rows = frame.select(
        ID,
        NAME,
        aggregate=(pl.col("Forecaster ID").is_null() & ~anonymous).fill_null(False),
        count=pl.col(COUNT).cast(pl.Float64, strict=False),
        scored=pl.Series(cells.numbers(frame[SCORED]).values, nan_to_null=True),
        p=pl.Series(cells.probabilities(frame[YES], "fraction").values, nan_to_null=True),
    ).join(facts, ID, "left", maintain_order="left")
    # A list takes many times its own size to parse, so a few thousand go at once.
    lists = frame.select(VECTOR, CDF, rows["kind"])
    parts = [_masses(part) for part in lists.iter_slices(2_000)] or [_masses(lists)]
    return rows.hstack(pl.concat(parts))


def _masses(lists: pl.DataFrame) -> pl.DataFrame:
    """Parse the lists of option probabilities (`vector`) and CDFs (`levels`) into `masses`."""
    # The tails sit on the bounds, which closes the distribution at 0 and 1.
    levels = pl.when(kind == "cdf").then(pl.concat_list(0.0, _parse_list(pl.col(CDF)), 1.0))
    steps = pl.col("levels").list.eval(pl.element().diff().slice(1))
    parsed = lists.select(vector=_parse_list(pl.col(VECTOR)), levels=levels)
    return parsed.with_columns(masses=pl.coalesce("vector", steps))


def _parse_list(text: pl.Expr) -> pl.Expr:
    """Parse a Python list of probabilities; null if the cell is anything else.

    An option that was not yet offered is None, or nan in a geometric mean.
    """
    cell = question_data.list_item(pl.element())
    number = cell.cast(pl.Float64, strict=False).fill_null(-1.0)
    chance = pl.when(cell != "None", cell != "nan").then(number)
    whole = text.str.starts_with("[") & text.str.ends_with("]")
    return pl.when(whole).then(text.str.strip_chars("[]")).str.split(",").list.eval(chance)


def _faults(rows: pl.DataFrame) -> list[Fault]:
    """List the ways in which a row of forecasts can be damaged."""
    vector, cdf = pl.col("vector"), pl.col("levels")
    own_kind = pl.col(NAME).ne("geometric_mean") | ~pl.col("aggregate")

    def improbable(lists: pl.Expr) -> pl.Expr:
        """Select the lists that are missing or hold something other than probabilities."""
        inside = (lists.list.min() >= 0) & (lists.list.max() <= 1 + 1e-9)
        return ~(inside & lists.list.sum().is_finite()).fill_null(False)

    size = cdf.list.len()
    falls = (masses.list.min() < -1e-9) | (cdf.list.eval(pl.element().is_null()).list.any())
    odd_size = (size < 4) | (size != size.drop_nulls().first().over("question"))
    last = pl.int_range(pl.len()) == pl.len() - 1
    resolved, scored = pl.col("Resolution").is_not_null(), pl.col("scored").is_not_null()
    unknown = kind.is_null()
    bad_p = own_kind & (kind == "binary") & pl.col("p").is_null()
    bad_vector = (kind == "options") & (improbable(vector) | (vector.list.len() != pl.col("width")))
    bad_cdf = own_kind & (kind == "cdf") & (improbable(cdf) | falls | odd_size)
    cut_off = last & resolved & ~scored & scored.any()
    checks = [
        (unknown, ID, "is no question of question_data.csv"),
        (bad_p, YES, "is not a probability"),
        (bad_vector, VECTOR, "is not a list of one probability for each option"),
        (bad_cdf, CDF, "is not a rising list of probabilities of the question's length"),
        (cut_off, SCORED, CUT_OFF),
    ]
    marks = [Fault(rows.select(bad).to_series(), column, why) for bad, column, why in checks]
    return [*blank(ID, NAME, START), *marks]


def _with_outcome_bins(facts: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Find the bin (`slot`) of each numeric outcome.

    Where the mass that the site scored points to another bin, use that one and move `x` into it.
    """
    numeric = rows.filter(pl.col("levels").is_not_null())
    sizes = numeric.group_by("question").agg(bins=pl.col("levels").list.len().first() - 3)
    facts = facts.with_row_index("question").join(sizes, "question", "left", maintain_order="left")
    x, bins = pl.col("x"), pl.col("bins").cast(pl.Int64)
    inner = (x.clip(0, 1) * bins + 1 - 1e-10).floor().clip(1, bins).cast(pl.Int64)
    binned = pl.when(x < 0).then(0).when(x > 1).then(bins + 1).otherwise(inner)
    facts = facts.with_columns(slot=pl.coalesce(slot, binned))
    # The bounds of a date lose their time of day, so the mass that the site scored decides.
    told = numeric.select("question", "scored", masses).drop_nulls("scored")
    told = told.with_columns(facts["slot"].gather(told["question"]))
    off = (masses.list.get(slot, null_on_oob=True) - pl.col("scored")).abs() > 1e-9
    fitting = (
        told.filter(off.any().over("question"))
        .with_columns(fit=pl.int_ranges(masses.list.len()))
        .explode("masses", "fit")
        .group_by("question", "fit", "slot")
        .agg(gap=(masses - pl.col("scored")).abs().max())
        .filter(pl.col("gap") <= 1e-9)
        .sort((pl.col("fit") - slot).abs(), "fit")
        .unique("question", keep="first")
        .select("question", "fit")
    )
    fit = pl.col("fit")
    return facts.join(fitting, "question", "left", maintain_order="left").with_columns(
        slot=pl.coalesce(fit, slot),
        x=pl.when(fit.is_null()).then(x).otherwise(x.clip((fit - 1) / bins, fit / bins)),
    )


def _forecast_table(sheet: Sheet, rows: pl.DataFrame) -> Table:
    """Build the table of forecasts, with a role for each kind of question that is present."""
    # Before the winning option was added it was part of the last, whose chance was its chance.
    vector = pl.col("vector")
    absent = vector.list.get(slot, null_on_oob=True).is_null() & slot.is_not_null()
    between = vector.list.slice(slot + 1, (vector.list.len().cast(pl.Int64) - slot - 2).clip(0))
    moved = pl.concat_list(vector.list.head(slot.fill_null(0)), vector.list.last(), between, 0.0)
    offered = pl.when(absent).then(moved).otherwise(vector).list.eval(pl.element().fill_null(0.0))
    forecasts = rows.select(
        pl.when(kind == "binary").then("p").alias(YES),
        pl.when(kind == "options").then(offered).alias(VECTOR),
        pl.col("levels").list.eval(pl.element().clip(0, 1).cum_max()).alias(CDF),
        _knots(rows).alias(question_data.RANGE),
    )
    roles = {"p": YES, "probabilities": VECTOR, "levels": CDF, "values": question_data.RANGE}
    given = {role: forecasts[c] for role, c in roles.items() if forecasts[c].is_not_null().any()}
    table = Table.of(sheet, question=ID, forecaster=NAME, time=START, until=END, **given)
    own = sheet.frame.select(ID, "Forecaster ID", NAME, parse_flags(sheet, "Is Bot"))
    return replace(table, own=own).knowing(unit="fraction")


def _knots(rows: pl.DataFrame) -> pl.Series:
    """Return the points at which each row's CDF is given, as shares of the question's range."""
    size, step = pl.col("size"), pl.col("step")
    knots = (
        rows.select("question", "ratio", size=pl.col("levels").list.len().cast(pl.Int64))
        .drop_nulls("size")
        .unique("question")
        .with_columns(step=pl.int_ranges(size))
        .explode("step")
        .with_columns(knots=share_of_range(((step - 1) / (size - 3)).clip(0, 1)))
        .group_by("question")
        .agg("knots")
    )
    return rows.select("question").join(knots, "question", "left", maintain_order="left")["knots"]


def _question_table(sheet: Sheet, facts: pl.DataFrame) -> Table:
    """Build the questions table. A numeric outcome is a share of the question's range."""
    share = share_of_range(pl.col("x").clip(0, 1)).cast(pl.String)
    outcome = pl.when(kind == "cdf").then(share).otherwise("Resolution")
    outcome = pl.when("annulled").then(pl.lit("annulled")).otherwise(outcome)
    ends, closes = pl.col(question_data.ENDS), pl.col(question_data.CLOSES)
    # The earlier of `closes` and `resolves` must be the actual close.
    late_news = (ends >= closes) | ends.is_null()
    resolves = pl.when(late_news).then(pl.max_horizontal(ends, question_data.KNOWN)).otherwise(ends)
    optional = {}
    # The questions of a group, or the two of a conditional, share a post.
    if sheet.frame["Post ID"].drop_nulls().is_duplicated().any():
        optional["cluster"] = "Post ID"
    table = Table.of(
        sheet,
        question=ID,
        title="Question Title",
        kind=facts["kind"].alias(question_data.TYPE),
        options=facts["options"].alias(question_data.OPTIONS),
        ordered=pl.lit(False),
        outcome=facts.select(outcome.alias("Resolution")).to_series(),
        opens=question_data.OPENS,
        closes=question_data.CLOSES,
        resolves=sheet.frame.select(resolves.alias(question_data.ENDS)).to_series(),
        weight=question_data.WEIGHT,
        **optional,
    )
    own = table.own.drop(question_data.RANGE, "MC Options History", strict=False)
    outcome_bin = facts.select(pl.when(kind == "cdf").then(slot).alias("Outcome Bin"))
    return replace(table, own=own.with_columns(outcome_bin))


def _lacks_others(rows: pl.DataFrame) -> bool:
    """Tell whether the aggregates count more forecasters than the download has rows for."""
    people = pl.col(NAME).filter(~pl.col("aggregate")).n_unique()
    short = rows.group_by("question").agg(short=pl.col("count").max() > people)["short"]
    if rows.select(people).item() < 2:  # only an aggregate can show that someone was alone
        return short.any() or short.is_null().all()
    return bool(short.sum() > len(short) / 2)


def _aggregates(sheet: Sheet, rows: pl.DataFrame, reading: ReadOptions) -> pl.DataFrame:
    """List the probability that each aggregate gave to the outcome, through time."""
    chances = pl.coalesce(masses, pl.concat_list(1 - pl.col("p"), "p"))
    mass = chances.list.get(slot, null_on_oob=True).fill_null(chances.list.last())
    stood = parse_times(sheet, reading, START, END).rename({START: "time", END: "until"})
    table = rows.select(*stood, "count", question=ID, method=NAME, p=mass)
    return table.filter(rows["slot"].is_not_null())


def _scores(files: Sequence[File]) -> pl.DataFrame:
    """List the download's scores, with a row for each question, forecaster and figure."""
    columns = (ID, "User Username", "Score Type", "Score", "Coverage")
    sheet = stack_files(files, columns, (), {"User (Anonymized)": "User Username"})
    check_rows(sheet, [*blank(*columns[:3]), partly_blank(sheet, "Coverage")])
    return sheet.frame.select(
        question=ID,
        forecaster="User Username",
        figure=pl.col("Score Type").str.to_lowercase().replace("relative_legacy", "relative"),
        exported=parse_numbers(sheet, "Score"),
        coverage=parse_numbers(sheet, "Coverage"),
    ).unique(maintain_order=True)
