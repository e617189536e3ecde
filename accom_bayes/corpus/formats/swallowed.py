"""A stray quotation mark opens a cell that runs to the next one, over the rows in between."""

import polars as pl

from accom_bayes.errors import InputError

# Its first or second line has two separators, and no space after the first.
_OPENS_WITH_CELLS = r"\A(?:[^\n]*\n+)?[^\n]*[,;\t|][^\s,;|][^\n]*[,;\t|]"


def holds_rows(cells: list[str], mark: str) -> bool:
    """Whether one row's cells run over several lines, each of which is a whole row."""
    lines = [line for line in mark.join(cells).split("\n") if line.strip()]
    return len(lines) > 1 and all(line.count(mark) == len(cells) - 1 > 0 for line in lines)


def refuse(rows: pl.DataFrame, where: str) -> None:
    """Raise if the lines of a message have the table's own speakers and ids as their cells."""
    keys = [name for name in ("speaker", "role") if name in rows]
    if "text" not in rows or not keys or not rows["text"].str.contains("\n", literal=True).any():
        return
    speakers = rows[keys[0]].drop_nulls().unique()
    text, cells = pl.col("text"), pl.col("cells")
    near = pl.concat_list("conversation", pl.col("conversation").shift(-1))
    lines = (
        rows.lazy()
        .select("line", text, near=near)
        .filter(text.str.contains(_OPENS_WITH_CELLS) & text.str.contains("\n", literal=True))
        .with_columns(text.str.split("\n"), breaks=text.str.count_matches("\n+"))
        .explode("text")
        .with_columns(cells=text.str.strip_suffix("\r").str.extract_all(r"[^,;\t|]+"))
        .filter(cells.list.len() > 2)
        .collect()
    )
    if lines.is_empty():
        return
    like_rows = lines.filter(cells.list.eval(pl.element().is_in(speakers.implode())).list.any())
    found = like_rows.group_by("line", maintain_order=True).agg(
        count=pl.len(),
        most=2 * pl.len() >= pl.col("breaks").first(),
        here=(cells.list.set_intersection("near").list.len() > 0).any(),
    )
    if len(found := found.filter("most", "here")):
        raise InputError(
            f"{where} {found['line'][0]}: one cell holds {found['count'][0]} other rows of the "
            "table, as when a message begins with a stray quotation mark. In the file, put quotes "
            "round that message, and double each quotation mark inside it."
        )
