"""The exceptions that users can act on. The command line prints them without a traceback."""


class AccomError(Exception):
    """Base of every error whose message names a cause and a mend."""


class InputError(AccomError, ValueError):
    """A file, table or option cannot be used as given."""


class TooLittleData(InputError):
    """The input is valid, but too small or of the wrong shape for this estimate."""


class SpecError(InputError):
    """A model's formula, family or priors cannot be used."""


class ConvergenceError(AccomError):
    """The sampler did not converge, so there is no result."""
