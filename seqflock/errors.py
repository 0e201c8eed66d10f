"""The error that a user can act on."""


class UserError(ValueError):
    """Its message is one line that names the cause and the fix. Commands print it without a traceback."""
