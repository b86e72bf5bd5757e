"""pandas and Polars."""

import hashlib

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import mapped, present, texts

import warpstring as ws
from warpstring import steps

ROWS = texts(60)
PANDAS_TYPES = [object, "str", "string[python]", "string[pyarrow]", "category"]
PANDAS_TYPES += [pd.ArrowDtype(pa.string()), pd.ArrowDtype(pa.large_string())]
POLARS_TYPES = [pl.String, pl.Categorical, pl.Enum(sorted({row for _, row in present(ROWS)}))]
LABELLED = ws.literals({"w": "warp"})


def listed(series):
    return [None if null else value for value, null in zip(series, series.isna(), strict=True)]


def check_values(client, column, as_list):
    assert as_list(client.transform(column, steps.upper())) == mapped(str.upper, ROWS)
    assert as_list(client.transform_to_bytes(column)) == mapped(str.encode, ROWS)
    assert as_list(client.count(column, "warp")) == mapped(lambda row: row.count("warp"), ROWS)
    assert as_list(client.contains(column, "warp")) == mapped(lambda row: "warp" in row, ROWS)
    labels = ["w" if row and "warp" in row else None for row in ROWS]
    assert as_list(client.first_label(column, LABELLED)) == labels
    assert as_list(client.hash(column)) == client.hash(ROWS)
    digests = mapped(lambda row: hashlib.sha256(row.encode()).digest(), ROWS)
    assert as_list(client.hash(column, "sha256")) == digests
    signatures = as_list(client.minhash(column, hash_count=4))
    assert mapped(list, signatures) == client.minhash(ROWS, hash_count=4)
    assert as_list(client.dedup(column)) == client.dedup(ROWS)
    for table, expected in (
        (client.search(column, LABELLED), client.search(ROWS, LABELLED)),
        (client.duplicates(column), client.duplicates(ROWS)),
    ):
        assert {name: as_list(table[name]) for name in table.columns} == expected


def check_groups(client, column, as_list):
    table = client.extract(column, r"(\w+)=(\d+)")
    assert {n: as_list(table[n]) for n in table.columns} == client.extract(ROWS, r"(\w+)=(\d+)")
    starts = client.search(column, r"(k)|(a1)", groups=True)["group_starts"]
    expected = client.search(ROWS, r"(k)|(a1)", groups=True)["group_starts"]
    assert mapped(list, as_list(starts)) == expected
    return table


@pytest.mark.parametrize("dtype", PANDAS_TYPES, ids=repr)
def test_pandas(whole, dtype):
    column = pd.Series(ROWS, [row // 2 for row in range(len(ROWS))], dtype, "text")
    check_values(whole, column, listed)
    upper = whole.transform(column, steps.upper())
    assert str(upper.dtype) == str(column.dtype)
    for result in (upper, whole.hash(column)):
        assert result.name == "text" and result.index.equals(column.index)
    assert listed(column[whole.contains(column, "warp")]) == [r for r in ROWS if r and "warp" in r]
    assert whole.transform(column.iloc[:0], steps.upper()).empty


@pytest.mark.parametrize("dtype", PANDAS_TYPES, ids=repr)
def test_pandas_groups(whole, dtype):
    column = pd.Series(ROWS, [row // 2 for row in range(len(ROWS))], dtype)
    assert check_groups(whole, column, listed).index.equals(column.index)


@pytest.mark.parametrize("dtype", PANDAS_TYPES, ids=repr)
def test_pandas_arrays(whole, dtype):
    column = pd.Series(ROWS, dtype=dtype).array
    check_values(whole, column, lambda values: listed(pd.Series(values)))
    check_groups(whole, column, listed)
    assert str(whole.transform(column, steps.upper()).dtype) == str(column.dtype)


def test_columns_that_arrow_cannot_take(whole):
    rows = ["a", None]
    for column in (pd.Series(rows, dtype=pd.SparseDtype(object)), pl.Series(rows, dtype=pl.Object)):
        assert whole.transform(column, steps.upper()).to_list() == ["A", None]
    for column in (pd.Series(["a", 1], dtype="category"), pl.Series(["a", 1], dtype=pl.Object)):
        with pytest.raises(TypeError, match="row 1 is int"):
            whole.hash(column)


def test_pandas_habits(whole):
    assert whole.transform(pd.Index([" A"], name="n"), steps.trim()).equals(pd.Index(["A"]))
    assert whole.hash(pd.Series([float("nan")])).isna().all()
    hashes = whole.hash(pd.Series(["a", "b"]))
    hashes[0] = 1
    assert hashes.dtype == "uint64"
    products = whole.multiply(pd.Series([2, None], dtype="Int64"), pd.Series([3, 4]))
    assert listed(products) == [6, None]
    with pytest.raises(TypeError, match="pick one"):
        whole.hash(pd.DataFrame({"text": ["a"]}))


@pytest.mark.parametrize("dtype", POLARS_TYPES, ids=lambda dtype: str(dtype)[:6])
def test_polars(whole, dtype):
    parts = [pl.Series("text", rows, dtype) for rows in (["warp", *ROWS[:9]], ROWS[9:])]
    column = pl.concat(parts, rechunk=False)[1:]
    check_values(whole, column, pl.Series.to_list)
    upper = whole.transform(column, steps.upper())
    assert (upper.name, upper.dtype) == (
        "text",
        pl.String if dtype == pl.String else pl.Categorical,
    )


def test_polars_groups(whole):
    assert isinstance(check_groups(whole, pl.Series(ROWS), pl.Series.to_list), pl.DataFrame)


def test_polars_expressions(whole):
    def trim(series):
        return whole.transform(series, steps.trim())

    frame = pl.LazyFrame({"text": [" a ", None]}).select(
        pl.col("text").map_batches(trim, pl.String)
    )
    assert frame.collect()["text"].to_list() == ["a", None]
    with pytest.raises(TypeError, match="pick one"):
        whole.hash(frame)


def test_dedup_of_pandas_views(whole):
    column = pd.Series(["one", "two", "one"], [7, 8, 9], pd.ArrowDtype(pa.string_view()), "text")
    kept = whole.dedup(column)
    assert pa.array(kept).to_pylist() == ["one", "two"]
    assert (list(kept.index), kept.dtype, kept.name) == ([7, 8], column.dtype, "text")
