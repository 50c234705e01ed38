"""The recommenders, and how users name them."""

from collections.abc import Iterable

import msgspec

from tagreplay.errors import SettingsError, quoted
from tagreplay.recommenders.base import Query, Recommender, Suggestion
from tagreplay.recommenders.bll import Bll, BllMpR
from tagreplay.recommenders.last_requests import LrN, LrNBll, LrT, LrTBll
from tagreplay.times import parse_duration

__all__ = ["BUILT_IN", "DEFAULT_LINE_UP", "Query", "Recommender", "Suggestion", "line_up"]

BUILT_IN: dict[str, type[Recommender]] = {
    kind.name: kind for kind in (Bll, LrT, LrN, LrTBll, LrNBll, BllMpR)
}
DEFAULT_LINE_UP = ("bll", "lr-t+bll")


def line_up(chosen: Iterable[str | Recommender]) -> dict[str, Recommender]:
    """Recommenders by label: the name, then any parameter that is not at its default.

    >>> list(line_up(["bll:d=0.5", "lr-t+bll:window=5m"]))
    ['bll', 'lr-t+bll:window=300']
    """
    recommenders = [_parse(each) if isinstance(each, str) else each for each in chosen]
    if not recommenders:
        raise SettingsError("name at least one recommender")
    labelled: dict[str, Recommender] = {}
    for recommender in recommenders:
        if labelled.setdefault(_label(recommender), recommender) != recommender:
            raise SettingsError(f"two different recommenders are called {_label(recommender)}")
    return labelled


def _parse(text: str) -> Recommender:
    name, *settings = text.strip().lower().split(":")
    if name not in BUILT_IN:
        raise SettingsError(f"no recommender is called {quoted(name)}; try {', '.join(BUILT_IN)}")
    kind = BUILT_IN[name]
    pairs = (setting.partition("=") for setting in settings)
    values = {key: parse_duration(value) if key == "window" else value for key, _, value in pairs}
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__) or "none"
        raise SettingsError(f"{quoted(text)}: {error} (its parameters: {known})") from None


def _label(recommender: Recommender) -> str:
    label = recommender.name
    for field in msgspec.structs.fields(recommender):
        value = getattr(recommender, field.name)
        if value != field.default:
            label += f":{field.name}={str(value).removesuffix('.0')}"
    return label
