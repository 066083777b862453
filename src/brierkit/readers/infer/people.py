"""Telling people apart by their names and e-mail addresses."""

import polars as pl

from brierkit.readers.parse.cleanup import spelling_keys
from brierkit.readers.tables import tidy_text


def full_names(first: pl.Series, last: pl.Series) -> pl.Series:
    """Join first names and surnames, of which either may be blank."""
    parts = [tidy_text(first).alias("first"), tidy_text(last).alias("last")]
    return tidy_text(pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series())


def names_by_address(names: pl.Series, addresses: pl.Series, *, is_form: bool) -> pl.Series:
    """Give each e-mail address the first name that it came with, and number any namesakes.

    A cell with no @, such as "anonymous", is the same person only under the same name. A blank
    stands for the address of that name if it has just one, except on a form, where anyone can type
    any name.
    """
    rows = pl.DataFrame({"name": tidy_text(names), "address": tidy_text(addresses)})
    rows = rows.with_columns(spelling=spelling_keys(rows["name"]).str.to_lowercase())
    name, address = pl.col("name"), pl.col("address").str.to_lowercase()
    if not is_form:
        given = address.drop_nulls()
        only = pl.when(given.n_unique() == 1).then(given.first()).over("spelling")
        address = pl.coalesce(address, only)
    is_address = address.str.contains("@", literal=True)
    rows = rows.select(
        name,
        address=address,
        spelling=pl.when(is_address).then(None).otherwise("spelling"),
    )
    person = ["address", "spelling"]
    people = rows.group_by(person, maintain_order=True).agg(name.drop_nulls().first())
    shown = people.select(pl.coalesce(name, pl.when(is_address).then("address"))).to_series()
    people = people.select(*person, shown=_numbered(shown))
    return rows.join(people, person, "left", nulls_equal=True, maintain_order="left")["shown"]


def _numbered(names: pl.Series) -> pl.Series:
    """Number each repeat of a name, until no two could be taken for spellings of one."""
    people = pl.DataFrame({"name": names}).with_columns(number=1, shown="name")
    while True:
        keys = spelling_keys(people["shown"]).str.to_lowercase()
        earlier = keys.to_frame().select(pl.int_range(pl.len()).over(keys.name)).to_series()
        if not earlier.filter(keys.is_not_null()).sum():
            return people["shown"]
        people = people.with_columns(pl.col("number") + earlier).with_columns(
            shown=pl.when(number=1).then("name").otherwise(pl.format("{} ({})", "name", "number"))
        )
