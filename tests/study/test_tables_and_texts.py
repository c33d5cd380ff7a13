"""CSV, Parquet and text files, as people save them."""

import numpy as np
import pandas as pd
import pytest
from checkout import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from ruamel.yaml import YAML

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data

RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame(
    {
        "area": RNG.uniform(30, 200, 40).round(2),
        "town": RNG.choice(["Zürich", "Bern, BE", "=1+1"], 40),
        "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(40), "D"),
        "garden": RNG.random(40) < 0.5,
        "price": RNG.integers(10**5, 10**6, 40),
    }
)
CLEAN = HOUSES.to_csv(index=False)
POEM = "Él dijo:\nthe quick brown fox jumps over the lazy dog.\n" * 3 + "ZYXWVUTS" * 8


@pytest.fixture
def prepare(tmp_path):
    def save_and_prepare(content, name="houses.csv", targets="numbers", **options):
        file = tmp_path / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        options = options if targets == "tokens" else {"target": "price"} | options
        recipe = data.Recipe(source={"file": str(file), **options}, targets=targets)
        data.prepare(recipe, tmp_path / "arrays.npz")
        return tmp_path / "arrays.npz"

    return save_and_prepare


def changed(column, value, row=3):
    table = HOUSES.astype(str)
    table.loc[row, column] = value
    return table.to_csv(index=False)


def test_numbers_and_dates_are_kept_and_categories_become_indicators(prepare):
    path = prepare(CLEAN)
    rows = np.vstack([np.hstack(data.load(path, split)) for split in ("train", "test")])
    seconds = 1_704_067_200 + 86_400 * np.arange(40)
    towns = [HOUSES.town == town for town in ("=1+1", "Bern, BE", "Zürich")]
    expected = [HOUSES.area, seconds, ~HOUSES.garden, HOUSES.garden, *towns, HOUSES.price]
    assert_array_equal(rows[rows[:, 1].argsort()], np.column_stack(expected))
    x = data.standardised(path).splits["train"].x
    assert_allclose(x[:, :2].std(axis=0), 1, rtol=1e-5)
    assert_allclose(np.ptp(x[:, 2:], axis=0), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (HOUSES.to_csv(index=False, sep=";", decimal=","), {}),
        (HOUSES.to_csv(index=False, sep="\t"), {"name": "houses.tsv"}),
        (HOUSES.to_csv(), {}),
        (HOUSES.iloc[::-1, ::-1].to_csv(index=False), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        ("Houses sold,,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n", 3) + "\n\n", {}),
        ("Houses,sold,in,2024\n" + CLEAN, {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("area,town", " Area , Town ").replace("price", "Price"), {}),
        (CLEAN.replace("ü", "u\u0308"), {}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (HOUSES.assign(price=HOUSES.price.map("{:,}".format)).to_csv(), {"thousands": ","}),
        (
            HOUSES.assign(price=HOUSES.price.map("{:_}".format)).to_csv().replace("_", "\xa0"),
            {"thousands": " "},
        ),
        (HOUSES.to_csv(index=False, date_format="%Y/%m/%d"), {}),
        (HOUSES.assign(note="").to_csv(index=False), {"ignore": ["note"]}),
        (HOUSES.to_parquet(), {"name": "houses.parquet"}),
        (HOUSES.astype({"town": "category"})[::-1].to_parquet(), {"name": "houses.parquet"}),
    ],
    ids=lambda value: "" if isinstance(value, str | bytes) else "-".join(value),
)
def test_the_way_of_saving_makes_no_difference(prepare, content, options):
    expected = data.summary(prepare(CLEAN))["fingerprints"]
    assert data.summary(prepare(content, **options))["fingerprints"] == expected


def test_labels_are_classes_and_codes_can_be_categories(prepare):
    table = HOUSES.assign(zip=8000 + np.arange(40) % 3).to_csv(index=False)
    summary = data.summary(prepare(table, targets="classes", target="town", categorical=["zip"]))
    assert summary["class_names"] == ["=1+1", "Bern, BE", "Zürich"]
    assert summary["columns"]["categorical"] == ["garden", "zip"]
    assert summary["shape"] == [3 + 2 + 3]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (changed("area", ""), {}, "row 5, column 'area': '' is a missing value"),
        (changed("town", "NA"), {}, "row 5, column 'town': 'NA' is a missing value"),
        (changed("area", "big"), {}, "row 5, column 'area': 'big' is neither"),
        (HOUSES.assign(area=[1, 2, *"-" * 38]).to_csv(), {}, "row 4, .*'-' is neither"),
        (HOUSES.assign(area=b"\xff").to_parquet(), {"name": "a.parquet"}, "holds bytes"),
        (changed("area", "1e999"), {}, "row 5, column 'area': '1e999' is not finite"),
        (changed("town", "ZÜRICH", 39), {}, "row 41, column 'town': .* only in case"),
        (changed("sold", "2024-13-45"), {}, "row 5, column 'sold': '2024-13-45' is not a date"),
        (HOUSES.assign(area="€1,200").to_csv(), {}, "column 'area' .*'€1,200' is neither"),
        (HOUSES.to_csv(date_format="%d/%m/%Y"), {}, "'01/01/2024' is neither"),
        (HOUSES.assign(area=1.234).to_csv(sep=";"), {}, "row 2: '1.234' may have a decimal"),
        (HOUSES.assign(id=[f"house {i}" for i in range(40)]).to_csv(), {}, "'id' has 40 different"),
        (CLEAN.replace("garden", "area"), {}, "several columns named 'area'"),
        (CLEAN + "1,Bern,2024-01-01,True,5,6\n", {}, "row 42, .* column that has no name"),
        (CLEAN.encode("cp1252"), {}, "not UTF-8.*`encoding`"),
        (CLEAN.splitlines()[0], {}, "no rows"),
        ("", {}, "no columns"),
        (CLEAN, {"target": "cost"}, "no column 'cost' among 'area', 'town'"),
        (CLEAN, {"target": None}, "name the one column to predict"),
        (CLEAN, {"target": "town"}, "task: classification"),
        (CLEAN, {"targets": "classes"}, "task: regression"),
        (CLEAN, {"name": "houses.parquet"}, "cannot be read as a Parquet file"),
        (HOUSES.assign(area=None).to_parquet(), {"name": "a.parquet"}, "'area' .* is a missing"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubtful_table_is_refused_with_the_cause(prepare, content, options, message):
    with pytest.raises(StudyError, match=message):
        prepare(content, **options)


@pytest.mark.parametrize("saved", [POEM, "\ufeff" + POEM.replace("\n", "\r\n")], ids=["", "crlf"])
def test_a_text_is_cut_into_windows_and_its_end_is_held_out(prepare, saved):
    dataset = data.standardised(prepare(saved, "poem.txt", "tokens", context=8))
    alphabet = np.array(sorted(set(POEM)))
    assert (dataset.outputs, dataset.mean) == (len(alphabet), None)
    pairs = {
        split: [("".join(alphabet[x]), "".join(alphabet[y])) for x, y in zip(*it, strict=True)]
        for split, it in dataset.splits.items()
    }
    expected = [(POEM[i : i + 8], POEM[i + 1 : i + 9]) for i in range(0, len(POEM) - 8, 8)]
    assert (sorted(pairs["train"]), pairs["test"]) == (sorted(expected[:-5]), expected[-5:])


@pytest.mark.parametrize(
    ("name", "targets", "message"),
    [("poem.txt", "tokens", "do not fill a context"), ("poem.npz", "tokens", "need each other")],
)
def test_a_text_must_suit_its_task(prepare, name, targets, message):
    with pytest.raises(StudyError, match=message):
        prepare("short", name, targets)


def test_the_entries_in_the_docs_are_valid():
    page = (ROOT / "docs/data.md").read_text()
    example = YAML(typ="safe").load(page.split("```yaml")[1].split("```")[0])
    names = [data.Recipe(source=entry).name for entry in example["datasets"]]
    assert names == ["fashion_mnist", "digits", "houses", "novel"]
