"""The names under which remote recommenders know users."""

import hmac
from collections.abc import Callable


def pseudonyms(digest: Callable[[str], bytes], secret: str | None) -> Callable[[str], str]:
    """By the state's keyed hash, or by a `secret`, which outlasts a state that is rebuilt."""
    if secret:
        return lambda user: hmac.digest(secret.encode(), user.encode(), "sha256")[:16].hex()
    return lambda user: digest(f"pseudonym\0{user}").hex()
