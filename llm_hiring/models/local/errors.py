"""Why a local model cannot be loaded."""

from llm_hiring.errors import InputError


class ModelUnavailable(InputError):
    """The local model cannot be installed, fetched or loaded. The message gives the fix."""
