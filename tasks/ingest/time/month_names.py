"""The numbers of months and quarters, from their names."""

import polars as pl

_MONTHS = (
    "january januar janvier enero gennaio janeiro januari jän jänner janv",
    "february februar février febrero febbraio fevereiro februari févr fév",
    "march märz mars marzo março maart mrz mär mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho juil",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro sept",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_NUMBERS = {
    name: number
    for number, names in enumerate(_MONTHS, 1)
    for word in (*names.split(), f"{number}월", f"{number}月", f"m{number:02}")
    for name in (word, word[:3])
    if name != "jui"  # French June and July.
}
_QUARTERS = {
    form.format(number=number, roman=roman, ordinal=ordinal): number
    for number, roman, ordinal in ((1, "i", "1st"), (2, "ii", "2nd"), (3, "iii", "3rd"), (4, "iv", "4th"))
    for form in (
        "q{number}",
        "q0{number}",
        "qtr{number}",
        "quarter{number}",
        "{number}q",
        "{ordinal}quarter",
        "{number}분기",
        "{roman}",
    )
}


def _looked_up(text: pl.Series, numbers: dict[str, int]) -> pl.Series:
    bare = text.str.to_lowercase().str.replace_all(r"[\s.]", "")
    return bare.replace_strict(numbers, default=None, return_dtype=pl.Int64)


def month_number(text: pl.Series) -> pl.Series:
    return _looked_up(text, _NUMBERS)


def quarter_number(text: pl.Series) -> pl.Series:
    return _looked_up(text, _QUARTERS)
