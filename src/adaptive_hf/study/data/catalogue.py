"""Read an image-classification data set through tensorflow-datasets (TFDS)."""

import fcntl
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import tensorflow_datasets as tfds
from promise import Promise
from tensorflow_datasets.core.utils import gcs_utils

from adaptive_hf.errors import StudyError
from adaptive_hf.study.data import download
from adaptive_hf.study.data.examples import Examples, Source, require_within


def read(name: str, directory: Path) -> Source:
    builder = _builder(name, directory)
    image, label = _image_and_label(builder.info)
    if not _is_prepared(builder):
        _prepare(builder, directory / "downloads")
        builder = _builder(name, directory)
    present = builder.info.splits
    if "train" not in present:
        raise StudyError(f"it has no split 'train', only {', '.join(present)}.")
    names = {split: split for split in ("train", "validation", "test") if split in present}
    if "validation" in names and "test" not in names:
        names["test"] = names.pop("validation")
    count = sum(present[split].num_examples for split in names.values())
    require_within(count * np.prod(builder.info.features[image].shape), "the images")

    def examples(split: str) -> Examples:
        batches = list(builder.as_dataset(split, batch_size=4096).as_numpy_iterator())
        return Examples(*(np.concatenate([it[key] for it in batches]) for key in (image, label)))

    splits = {split: examples(name) for split, name in names.items()}
    # TFDS gives the label −1 where the publisher keeps the true one secret.
    splits = {split: it for split, it in splits.items() if split == "train" or it.y.min() >= 0}
    return Source(splits, {"unused": sorted(set(present) - {names[split] for split in splits})})


def _builder(name: str, directory: Path) -> tfds.core.DatasetBuilder:
    # TFDS would ask Google Cloud Storage for metadata, even about data that is prepared.
    gcs_utils._is_gcs_disabled = True
    try:
        return tfds.builder(name, data_dir=directory)
    except (tfds.core.DatasetNotFoundError, ValueError, AssertionError) as error:
        hint = str(error).strip().splitlines()[-1].split('}": ')[-1]  # without its arguments
        raise StudyError(f"tensorflow-datasets has no such data set or version. {hint}") from None


def _image_and_label(info: tfds.core.DatasetInfo) -> tuple[str, str]:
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
        raise StudyError("it does not consist of labelled images of one size.")
    return image, label


def _is_prepared(builder: tfds.core.DatasetBuilder) -> bool:
    return (Path(builder.data_dir) / "dataset_info.json").exists()


def _prepare(builder: tfds.core.DatasetBuilder, downloads: Path) -> None:
    # Unpacked images are no smaller than their archives, of which a configuration may need one.
    sizes = [int(archive.size) for archive in (builder.url_infos or {}).values()]
    require_within(min(sizes, default=0) if builder.BUILDER_CONFIGS else sum(sizes), "its archives")
    # Data sets share file names, as MNIST and Fashion-MNIST do, so each has folders of its own.
    archives = downloads / "manual" / builder.name
    _fetch_resumably(builder, archives)
    try:
        archives.mkdir(parents=True, exist_ok=True)
        with (
            (archives / ".lock").open("w") as lock,
            tempfile.TemporaryDirectory(dir=downloads) as unpacked,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)  # two jobs may want the same source
            if not _is_prepared(builder):
                _clear_empty(Path(builder.data_dir))
                config = tfds.download.DownloadConfig(extract_dir=unpacked, try_download_gcs=False)
                builder.download_and_prepare(download_config=config)
    except StudyError:
        raise
    except Exception as error:  # TFDS passes on whatever its unpackers raise
        raise StudyError(
            f"preparing it in {builder.data_dir} failed: {type(error).__name__}: {error}"
        ) from None


def _clear_empty(folder: Path) -> None:
    """TFDS takes any folder with a version's name for a prepared data set."""
    if not folder.exists():
        return
    if any(folder.iterdir()):
        raise StudyError(f"{folder} is incomplete: it has no dataset_info.json. Move it away.")
    folder.rmdir()


def _fetch_resumably(builder: tfds.core.DatasetBuilder, archives: Path) -> None:
    """Replace this builder's transport, which has no timeout and cannot resume.

    TFDS has no public way to say which archives a configuration needs, so it has to ask for them.
    """
    make_manager = builder._make_download_manager

    def fetch(resource: tfds.download.Resource) -> Promise:
        known = (builder.url_infos or {}).get(resource.url)
        size, checksum = (int(known.size), known.checksum) if known else (None, None)
        require_within(size or 0, resource.url)
        path = archives / ((known and known.filename) or Path(urlsplit(resource.url).path).name)
        download.fetch(resource.url, path, size, checksum)
        return Promise.resolve(tfds.core.Path(path))

    def resuming_manager(**options: Any) -> tfds.download.DownloadManager:
        manager = make_manager(**options)
        manager._download = fetch
        return manager

    builder._make_download_manager = resuming_manager
