"""Values keep their meaning, and an error is a few lines."""

import datetime as dt
from pathlib import Path

import pandas as pd
import pytest

from accom_bayes import read
from accom_bayes.errors import InputError

CASES = Path(__file__).with_name("cases") / "other" / "checked"


def three(**facts):
    """Three conversations of one exchange."""
    return pd.DataFrame(
        {"conversation": n, "role": role, "text": f"{role} {n}"}
        | {name: values[n] for name, values in facts.items()}
        for n in range(3)
        for role in ("user", "assistant")
    )


@pytest.mark.parametrize("mark", ["NA", ".", ".a", "#NULL!"])
@pytest.mark.parametrize("place", ["csv", "jsonl", "frame", "metadata"])
def test_marks_for_missing_values(save, mark, place):
    rows = three(age=[31, mark, 2.5], hand=["left", "right", mark], user_id=["u", mark, mark])
    source, options = rows, {}
    if place == "csv":
        source = save("t.csv", rows.to_csv(index=False))
    elif place == "jsonl":
        source = save("t.jsonl", rows.to_dict("records"))
    elif place == "metadata":
        source, options = three(), {"metadata": rows.drop(columns=["role", "text"])[::2]}
    corpus = read(source, **options)
    assert corpus.conversations["age"].fillna(0).tolist() == [31, 0, 2.5]
    assert corpus.conversations["hand"].isna().tolist() == [False, False, True]
    assert corpus.turns["person"].tolist() == [0, -1, -1, -1, -1, -1]


def test_na_may_be_a_place_or_a_text():
    rows = three(region=["EU", "NA", "."], passed=["YES", "NO", "NA"]).replace({"user 0": "NA"})
    corpus = read(rows)
    assert corpus.conversations["region"].fillna("").tolist() == ["EU", "NA", ""]
    assert corpus.conversations["passed"].isna().sum() == 1 and corpus.texts()[0] == "NA"


def test_an_ordered_categorical_in_parquet(tmp_path):
    rows = three(arm=["sham", "long", "brief"])
    rows["arm"] = pd.Categorical(rows["arm"], ["sham", "brief", "long"], ordered=True)
    rows.to_parquet(tmp_path / "t.parquet")
    rows[["conversation", "arm"]].to_parquet(tmp_path / "facts.parquet")
    joined = read(three(), metadata=tmp_path / "facts.parquet")
    for corpus in (read(rows), read(tmp_path / "t.parquet"), joined):
        assert corpus.conversations["arm"].dtype == rows["arm"].dtype


def test_a_clock_past_24_in_excel():
    corpus = read(CASES / "clock_past_24.xlsx")
    assert corpus.texts()[0].startswith("Open") and corpus.texts()[5].startswith("Goodbye")
    assert not corpus.notes


@pytest.mark.parametrize(
    "times",
    [
        ["9:40", "23:51", "24:20", "126:45"],
        ["09:40:00", "23:51:00", "1900-01-01 00:20:00", "1900-01-02 00:00:00"],
        ["1899-12-31 09:40:00", "23:51:00", "1900-01-01 00:20:00", "26:00:00"],
        [str(dt.timedelta(hours=hours)) for hours in (9, 23, 24.5, 50)],
        [str(pd.Timedelta(hours=hours)) for hours in (9, 23, 24.5, 250)],
        ["2024-01-31 23:51", "2024-01-31 24:20", "2024-02-01 00:30", "2024-01-31 25:00"],
        ["45322.5", "2024-01-31 13:00:00", "45322.75", "2024-02-01"],
        ["45322 0.5", "45322 13:00", "2024-01-31 00:00:00 14:00:00", "45323 0"],
    ],
)
def test_times_as_spreadsheets_write_them(times):
    rows = pd.DataFrame({"conversation": 1, "speaker": list("ABAB"), "text": list("abcd")})
    assert read(rows.assign(time=times).iloc[[2, 0, 3, 1]]).texts().to_list() == list("abcd")


def test_serial_dates_are_dates_where_the_name_says_so():
    serials = [45322, 45323, 45351]
    rows = three(visit_date=serials, income=serials, date=["45322", "2024-02-01", "."])
    facts = read(rows).conversations
    assert facts["visit_date"].tolist() == ["2024-01-31", "2024-02-01", "2024-02-29"]
    assert facts["date"].fillna("").tolist() == ["2024-01-31", "2024-02-01", ""]
    assert facts["income"].tolist() == serials


@pytest.mark.parametrize("name", ["x" * 20_000, "a long name " * 2_000])
def test_an_error_keeps_its_place_and_its_advice_and_is_short(name):
    with pytest.raises(
        InputError, match=r"(?s)^DataFrame: no column.*one conversation\.$"
    ) as raised:
        read(three(**{name: [1, 2, 3]}).drop(columns="conversation"))
    assert len(str(raised.value)) < 820
