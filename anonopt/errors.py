"""The errors that a user can act on. The command prints them without a traceback."""


class AnonoptError(Exception):
    """Base of every error that anonopt raises on purpose."""

    exit_status = 2


class InputError(AnonoptError, ValueError):
    """A table, hierarchy, job or option cannot be used as given."""


class RequirementError(AnonoptError):
    """No release was found that meets the privacy requirement."""

    exit_status = 1


class VerificationError(RequirementError):
    """The verifier rejected a release, so nothing was published."""


class AnonoptWarning(UserWarning):
    """The run went on, but its owner should know this."""
