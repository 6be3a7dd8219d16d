"""Cells as the names of series and categories."""

import json

import polars as pl

from nightcast.data_contracts.schemas import as_text


def _one_spelling(labels: pl.Series) -> pl.Series:
    """Where a label also comes with no-break spaces or separate accents, its plain spelling stands for both."""
    plain = labels.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
    return plain.zip_with(plain.is_in(labels.implode()).fill_null(False), labels) if (plain != labels).any() else labels


def labels_of(frame: pl.DataFrame, from_text: bool) -> pl.DataFrame:
    """Cells as labels. Text files lose their padding, and the apostrophe that guards a formula."""
    labels = pl.DataFrame([as_text(column) for column in frame])
    if from_text:
        labels = labels.select(pl.all().str.strip_chars().str.replace(r"^'([=+\-@])", "$1").replace("", None))
        labels = pl.DataFrame([_one_spelling(column) for column in labels])
    return labels


def joined_ids(labels: pl.DataFrame) -> pl.Series:
    """A name per row: its labels with slashes between. One that holds a slash is quoted if two names would clash."""
    labels = labels.fill_null("")
    ids = labels.select(pl.concat_str(pl.all(), separator="/")).to_series()
    if labels.width > 1 and ids.n_unique() < labels.n_unique():
        clashes = ids.is_duplicated().arg_true()
        quoted = [
            "/".join(json.dumps(p, ensure_ascii=False) if "/" in p else p for p in row)
            for row in labels[clashes].rows()
        ]
        ids = ids.scatter(clashes, quoted)
    return ids
