"""Arrays: the same data give the same study, and a doubtful file gives a message."""

import hashlib
import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError
from sklearn.preprocessing import StandardScaler

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data

RNG = np.random.default_rng(0)
X, Y = RNG.integers(256, size=(60, 3, 3), dtype=np.uint8), np.arange(60) % 3
X_TEST, Y_TEST = RNG.integers(256, size=(30, 3, 3), dtype=np.uint8), np.arange(30) % 3
TEST = {"x_test": X_TEST, "y_test": Y_TEST}
WIDE = RNG.normal(size=(2000, 2))


@pytest.fixture
def prepare(tmp_path):
    def save_and_prepare(recipe=None, **arrays):
        np.savez(tmp_path / "mine.npz", **arrays)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npz"
        data.prepare(data.Recipe(source=str(tmp_path / "mine.npz"), **recipe or {}), path)
        return path

    return save_and_prepare


def assert_same_study(path, expected_path):
    ours, expected = data.standardised(path), data.standardised(expected_path)
    assert list(ours.splits) == list(expected.splits)
    for split, (x, y) in ours.splits.items():
        expected_x, expected_y = expected.splits[split]
        assert_allclose(
            (x - ours.mean) * ours.scale, (expected_x - expected.mean) * expected.scale, atol=1e-6
        )
        assert_array_equal(y, expected_y)


def test_the_fingerprint_hashes_the_sorted_digests(prepare):
    digests = sorted(
        hashlib.sha256(bytes([y]) + x.tobytes()).digest() for x, y in zip(X, Y, strict=True)
    )
    fingerprint = data.summary(prepare(x=X, y=Y, **TEST))["fingerprints"]["train"]
    assert fingerprint == hashlib.sha256(b"".join(digests)).hexdigest()


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X[::-1], "y": Y[::-1]},
        {"X": np.asfortranarray(X), "y": Y + 1},
        {"features": X, "labels": np.array(["ant", "bee", "cat"])[Y]},
        {"X_train": X.astype(">i4"), "Y_train": Y[:, None].astype(float)},
        {"train_images": X.astype(float), "train_labels": np.eye(3)[Y]},
        {"trainX": X / 255, "trainY": np.array([b"a", b"b", b"c"])[Y]},
        {"x": X.astype("float32") / 255, "y": np.eye(3, dtype=bool)[Y]},
    ],
)
def test_order_names_and_types_make_no_difference(prepare, arrays):
    path, expected = prepare(**arrays), prepare(x=X, y=Y)
    assert data.summary(path)["examples"] == {"train": 48, "test": 12}
    assert data.summary(path)["fingerprints"] == data.summary(expected)["fingerprints"]
    assert_same_study(path, expected)


def test_single_and_double_precision_are_split_alike(prepare):
    y = np.arange(2000) % 2
    assert_same_study(prepare(x=WIDE, y=y), prepare(x=WIDE.astype("float32"), y=y))


@pytest.mark.parametrize(
    ("names", "split"),
    [
        (("x_test", "y_test"), "test"),
        (("test_features", "test_labels"), "test"),
        (("x_val", "y_val"), "validation"),
        (("X_valid", "y_valid"), "validation"),
    ],
)
def test_a_users_own_split_is_used(prepare, names, split):
    path = prepare(x=X, y=Y, **dict(zip(names, TEST.values(), strict=True)))
    assert sorted(map(bytes, data.load(path, split).x)) == sorted(map(bytes, X_TEST))


def test_the_log_states_what_was_read_and_what_was_not(prepare, caplog):
    with caplog.at_level(logging.INFO, "adaptive_hf"):
        prepare(x=X, y=Y + 1, weights=Y)
    for fact in ("48 training and 12 test", "divided by 255", "3 classes: 1, 2, 3", "'weights'"):
        assert fact in caplog.text


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_binary_images_are_the_same_as_bool(prepare, dtype):
    path = prepare(x=(X > 127).astype(dtype), y=Y)
    assert_same_study(path, prepare(x=X > 127, y=Y))
    assert_allclose(data.standardised(path).splits["train"].x.std(axis=0), 1, rtol=1e-5)


def test_timestamps_are_standardised_before_they_are_rounded(prepare):
    seconds = np.linspace(0, 50, 200)
    splits = data.standardised(prepare(x=1.7e9 + seconds, y=seconds > 25)).splits
    x, y = splits["train"]
    assert (x.dtype, len(np.unique(x))) == (np.float32, 160)
    assert x[y == 0].max() < x[y == 1].min()
    assert set(splits["test"].y) == {0, 1}


def test_only_the_examples_that_are_trained_on_set_the_scale(prepare):
    path = prepare({"targets": "numbers", "validation": 0.25}, x=WIDE, y=100 + WIDE @ [3, 4])
    assert data.summary(path)["examples"] == {"train": 1200, "validation": 400, "test": 400}
    dataset, train = data.standardised(path, 50, "float64"), data.load(path, "train")
    for split, examples in dataset.splits.items():
        for ours, raw, fitted in zip(examples, data.load(path, split), train, strict=True):
            assert_allclose(ours, StandardScaler().fit(fitted[:50]).transform(raw[: len(ours)]))
    assert_allclose(dataset.target_spread, train.y[:50].std())


def test_a_validation_split_leaves_the_test_split_alone(prepare):
    without, with_it = (data.summary(prepare(it, x=X, y=Y)) for it in ({}, {"validation": 0.25}))
    assert with_it["fingerprints"]["test"] == without["fingerprints"]["test"]
    assert with_it["train_and_validation"] == without["fingerprints"]["train"]


def test_an_autoencoder_needs_no_labels(prepare):
    path = prepare({"targets": "none"}, x=X, y=Y)
    assert_same_study(path, prepare({"targets": "none"}, x=X))
    assert data.summary(path)["unused"] == ["y"]


def test_discrete_features_may_repeat_across_splits(prepare):
    x = RNG.integers(2, size=(200, 2))
    y = x[:, 0] ^ x[:, 1]
    path = prepare(x=x[:150], y=y[:150], x_test=x[150:], y_test=y[150:])
    assert data.summary(path)["examples"] == {"train": 150, "test": 50}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, "no array y among"),
        ({"x_train": X, "y_train": Y, "x_test": X_TEST}, "no array y_test"),
        ({"x": X, "y": Y, "x_train": X}, "x and x_train could both be"),
        ({"x": X, "y": Y, "x_holdout": X_TEST}, "'x_holdout' may be held-out data"),
        ({"x": X, "y": Y[1:]}, "x has 60 examples, but y has 59"),
        ({"x": np.where(X > 200, np.nan, X), "y": Y}, "x contains NaN"),
        ({"x": X, "y": np.where(Y, Y, np.nan)}, "y contains NaN"),
        ({"x": X, "y": Y.astype(object)}, "y holds Python objects"),
        ({"x": X, "y": Y / 2}, "must be classes"),
        ({"x": X, "y": 1 - np.eye(3)[Y]}, "one label per example"),
        ({"x": X, "y": 0 * Y}, "at least 2 classes"),
        ({"x": X[:3], "y": Y[:3]}, "too few to give a test split"),
        ({"x": WIDE, "y": 100 + np.arange(2000) % 500}, "500 different labels.*regression"),
        ({"x": WIDE, "y": 1000 * (np.arange(2000) % 150)}, "150 different labels.*regression"),
        ({"x": X, "y": Y, **TEST, "x_test": X_TEST / 255}, "to 255, and .* test split from 0"),
        ({"x": X, "y": Y, **TEST, "x_test": X_TEST[:, 1:]}, r"\(3, 3\), but x_test .*\(2, 3\)"),
        ({"x": X, "y": Y, **TEST, "y_test": 0 * Y_TEST - 1}, "no training example has: -1"),
        ({"x": X, "y": Y, **TEST, "y_test": 0 * Y_TEST}, "every label of the test split is 0"),
        ({"x": X, "y": Y, **TEST, "x_test": X[:30]}, "30 of the 30 .* copies from the train"),
        ({"x": X, "y": Y, **TEST, "x_val": X_TEST, "y_val": Y_TEST}, "copies from the validation"),
    ],
)
def test_bad_arrays_are_refused_by_name(prepare, tmp_path, arrays, message):
    with pytest.raises(StudyError, match=rf"mine\.npz: .*{message}"):
        prepare(**arrays)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.npz"]


@pytest.mark.parametrize(("suffix", "gib"), [("npz", 16), ("csv", 1), ("txt", 0.25)])
def test_a_file_past_its_limit_is_refused_unread(tmp_path, suffix, gib):
    with (path := tmp_path / f"huge.{suffix}").open("wb") as file:
        file.truncate(int(gib * 2**30) + 1)  # sparse
    with pytest.raises(StudyError, match=f"the limit is {gib} GiB"):
        data.size(data.Recipe(source=str(path), targets="tokens" if suffix == "txt" else "classes"))


def test_an_option_of_another_format_is_refused():
    with pytest.raises(ValidationError, match=r"a \.npz file has no 'target'"):
        data.Recipe(source={"file": "mine.npz", "target": "y"})


def test_a_name_is_never_a_spreadsheets_formula():
    assert data.Recipe(source="data/=1+1.csv").name == "./=1+1"
