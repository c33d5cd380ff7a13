import os
import tempfile
from contextlib import ExitStack

import pytest

from adaptive_hf.errors import StudyError
from adaptive_hf.study.run import devices


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_four_jobs_spread_over_two_cards_without_reserving_them():
    def start_job(jobs):
        os.environ["CUDA_VISIBLE_DEVICES"] = "0,1"
        jobs.enter_context(devices.claim("gpu"))
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with ExitStack() as jobs:
        assert [start_job(jobs) for _ in range(4)] == ["0", "1", "0", "1"]
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


def test_asking_for_a_missing_gpu_is_an_error():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with pytest.raises(StudyError, match="A GPU was asked for"), devices.claim("gpu"):
        pass
