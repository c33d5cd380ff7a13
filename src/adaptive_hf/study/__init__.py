"""Studies: from a YAML file to training runs."""


class StudyError(Exception):
    """A problem that the user can put right; the message says how."""
