"""Exceptions for invalid input, and warnings. System failures raise OSError or MemoryError."""


class InputError(ValueError):
    """Invalid data, options or model directory. The message has the location and the remedy."""


class ConfigError(InputError):
    """An invalid RunConfig, TF_CONFIG, device specification or timestamp.

    Attributes:
        kind: A machine-readable error code, such as `no_chief`.
    """

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class MissingMemberError(InputError):
    """The model has an external member whose fitted estimators were not passed as `members`."""


class AdagrowWarning(UserWarning):
    """The base class of adagrow's warnings, such as that of an option without effect."""


class LeakageWarning(AdagrowWarning):
    """A feature almost determines the label, so it may be unavailable at prediction time."""


class ConstantModelWarning(AdagrowWarning):
    """The trained model predicts the same for every row."""


class IgnoredInputWarning(AdagrowWarning):
    """Training does not use some columns, cells or rows of the data."""
