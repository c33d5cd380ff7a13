"""A copy of the project, in a folder with an awkward name, to run Snakemake in."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]


class Checkout:
    def __init__(self, parent):
        self.path = parent / 'it\'s my "copy"'
        for folder in ("src", "config", "profiles", "workflow", "report", "scripts"):
            shutil.copytree(ROOT / folder, self.path / folder)
        shutil.copy(ROOT / "Snakefile", self.path)

    def python(self, *arguments, succeeds=True):
        environment = os.environ | {
            "PYTHONPATH": str(self.path / "src"),
            "TFDS_DATA_DIR": str(self.path / "tfds"),
        }
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.path,
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    def snakemake(self, *arguments, cores="all", succeeds=True):
        return self.python("-m", "snakemake", "--cores", cores, *arguments, succeeds=succeeds)

    def pending(self, target):
        """What a run would do: the names of rules, and of the optimizers that would train."""
        output = self.snakemake(target, "--dry-run")
        optimizers = re.findall(r"job=.*-(\w+)-\w+$", output, re.MULTILINE)
        return {*optimizers, *re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE)} - {
            target,
            "train",
            "write_plan",
        }

    @contextmanager
    def edited(self, name, old="", new="\n"):
        path = self.path / name
        content, times = path.read_bytes(), path.stat()
        assert old.encode() in content
        path.write_bytes(content.replace(old.encode(), new.encode(), 1))
        try:
            yield
        finally:
            path.write_bytes(content)
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
