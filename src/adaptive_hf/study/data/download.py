"""Read an image-classification data set through tensorflow-datasets."""

from typing import Any
from unittest import mock

import numpy as np
import requests
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader
from tensorflow_datasets.core.utils import gcs_utils

from adaptive_hf.study import StudyError
from adaptive_hf.study.data.examples import MAX_BYTES, Examples, tfds_directory

TIMEOUT_SECONDS = (5, 15)  # to connect; for the next bytes


def read(name: str) -> dict[str, Examples]:
    # TFDS would ask Google Cloud Storage for metadata, even about data that is prepared.
    gcs_utils._is_gcs_disabled = True
    try:
        builder = tfds.builder(name, data_dir=tfds_directory())
    except (tfds.core.DatasetNotFoundError, ValueError) as error:
        hint = str(error).strip().splitlines()[-1]
        raise StudyError(f"tensorflow-datasets has no data set {name!r}. {hint}") from None
    keys = _image_and_label(name, builder.info)
    if not builder.is_prepared():
        _download(name, builder)
    splits = builder.info.splits
    test = next((split for split in ("test", "validation") if split in splits), None)
    if "train" not in splits:
        raise StudyError(f"{name} has no split 'train', only {', '.join(splits)}.")
    if splits.total_num_examples * np.prod(builder.info.features[keys[0]].shape) > MAX_BYTES:
        raise StudyError(f"{name} is larger than the limit of {MAX_BYTES >> 30} GiB.")

    def examples(split: str) -> Examples:
        batches = list(builder.as_dataset(split, batch_size=4096).as_numpy_iterator())
        return Examples(*(np.concatenate([batch[key] for batch in batches]) for key in keys))

    return {"train": examples("train")} | ({"test": examples(test)} if test else {})


def _image_and_label(name: str, info: tfds.core.DatasetInfo) -> tuple[str, str]:
    image, label = (info.supervised_keys or ("image", "label"))[:2]
    features = info.features
    if not (
        isinstance(image, str)
        and image in features
        and isinstance(features[image], tfds.features.Image)
        and None not in features[image].shape
        and label in features
        and isinstance(features[label], tfds.features.ClassLabel)
    ):
        raise StudyError(f"{name} does not consist of labelled images of one size.")
    return image, label


def _download(name: str, builder: tfds.core.DatasetBuilder) -> None:
    send = requests.Session.send

    def send_with_timeout(session: requests.Session, request: Any, **options: Any) -> Any:
        return send(session, request, **options | {"timeout": TIMEOUT_SECONDS})

    try:
        # TFDS sets no timeout and retries for minutes, so without a network it would hang.
        with (
            mock.patch.object(requests.Session, "send", send_with_timeout),
            mock.patch.object(downloader, "MAX_RETRIES", 0),
        ):
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
    except Exception as error:  # TFDS passes on whatever its transports and unpackers raise
        raise StudyError(
            f"{name} is not prepared in {builder.data_dir_root}, and getting it failed: "
            f"{type(error).__name__}: {error}\n"
            "Ways on: check the network and the free space and run the command again; "
            "set TFDS_DATA_DIR to a directory where it is prepared; "
            "or run `snakemake --cores all demo`, which needs no download."
        ) from None
