import hashlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from adaptive_hf.study import StudyError, data

X, Y = np.arange(40, dtype=np.uint8).reshape(10, 2, 2), np.arange(10) % 3


@pytest.fixture
def prepare(tmp_path):
    def save_and_prepare(**arrays):
        np.savez(tmp_path / "mine.npz", **arrays)
        data.prepare(str(tmp_path / "mine.npz"), tmp_path / "out.npz")
        return data.summary(tmp_path / "out.npz"), data.load(tmp_path / "out.npz", "train")

    return save_and_prepare


def test_the_fingerprint_hashes_the_sorted_digests(prepare):
    digests = sorted(
        hashlib.sha256(bytes([y]) + x.tobytes()).digest() for x, y in zip(X, Y, strict=True)
    )
    summary, _ = prepare(x_train=X, y_train=Y, x_test=X[:2], y_test=Y[:2])
    assert summary["fingerprints"]["train"] == hashlib.sha256(b"".join(digests)).hexdigest()


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X[::-1], "y": Y[::-1]},
        {"x": np.asfortranarray(X), "y": Y + 1},
        {"features": X, "labels": np.array(["ant", "bee", "cat"])[Y]},
        {"x_train": X, "y_train": Y[:, None].astype(float)},
    ],
)
def test_order_layout_and_label_names_make_no_difference(prepare, arrays):
    (summary, examples), (expected_summary, expected) = prepare(**arrays), prepare(x=X, y=Y)
    assert summary == expected_summary
    assert summary["examples"] == {"train": 8, "test": 2}
    assert_array_equal(examples.x, expected.x)
    assert_array_equal(examples.y, expected.y)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, "no array y among"),
        ({"x_train": X, "y_train": Y, "x_test": X}, "no array y_test"),
        ({"x": X, "y": Y[1:]}, "x has 10 examples, but y has 9"),
        ({"x": np.where(X == 7, np.nan, X), "y": Y}, "x contains NaN"),
        ({"x": X, "y": np.where(Y, Y, np.nan)}, "y contains NaN"),
        ({"x": X, "y": Y.astype(object)}, "y holds Python objects"),
        ({"x": X, "y": Y / 2}, "y must be classes"),
        ({"x": X, "y": np.eye(3)[Y]}, "one label per example"),
        ({"x": X, "y": 0 * Y}, "at least 2 classes"),
    ],
)
def test_bad_arrays_are_refused_by_name(prepare, tmp_path, arrays, message):
    with pytest.raises(StudyError, match=message):
        prepare(**arrays)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.npz"]
