"""Fit AdaBoost beside scikit-learn's on 10,000 × 784: MNIST's digits 3 and 5."""

from pathlib import Path

import numpy as np
from cases import prepared
from sklearn.ensemble import AdaBoostClassifier
from timing import side_by_side

from adaptive_hf.classical import AdaBoost
from adaptive_hf.study import data


def threes_and_fives(path: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    x, y = data.load(path, split)
    chosen = np.flatnonzero(np.isin(y, (3, 5)))[:10_000]
    return x[chosen].reshape(len(chosen), -1).astype("float32"), y[chosen]


if __name__ == "__main__":
    path = prepared("mnist")
    train, test = threes_and_fives(path, "train"), threes_and_fives(path, "test")
    ours, theirs = AdaBoost(50), AdaBoostClassifier(n_estimators=50, random_state=0)
    seconds = side_by_side(lambda: ours.fit(*train), lambda: theirs.fit(*train), rounds=1)
    for name, model, time in zip(("ours", "scikit-learn"), (ours, theirs), seconds, strict=True):
        print(f"{name}: {time:.2f} s on {train[0].shape}, test accuracy {model.score(*test):.2%}")
    print(f"ratio: {seconds[1] / seconds[0]:.1f}×")
