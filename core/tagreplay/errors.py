"""The errors whose messages are written for the user."""


class TagreplayError(Exception):
    """Anything the user can put right. The command prints it without a traceback."""


class InputError(TagreplayError, ValueError):
    """An event, line or file that cannot be read."""


class AmbiguityError(InputError):
    """A value with two readings. It stops a file, as its other values share the doubt."""


class SettingsError(TagreplayError, ValueError):
    """An option, recommender name or profile that makes no sense."""


class StateError(TagreplayError):
    """Stored state that is in use, damaged, or made under other settings."""


class BusError(TagreplayError):
    """A broker that cannot be reached, or topics that cannot be continued."""


class UnavailableError(TagreplayError):
    """The state that a request needs cannot be reached just now."""


def quoted(value: object, limit: int = 60) -> str:
    """A user's value for a message: short, and with control characters escaped."""
    text = repr(value)
    return text if len(text) <= limit else text[:limit] + "…"
