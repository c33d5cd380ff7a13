"""Problems that the user can put right, and their wording."""


class StudyError(Exception):
    """A problem with a study, its data or its machine. The message says how to put it right."""


class UnsupportedError(ValueError):
    """A model, loss or batch that would train wrongly. The message names the part."""
