"""Studies: from a YAML file to training runs."""

from adaptive_hf.errors import StudyError as StudyError
