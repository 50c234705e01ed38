"""Hypothesis strategies for valid events, which follow the fields of the event types."""

from typing import get_args

from hypothesis import strategies as st
from msgspec import inspect

from tagreplay.events import Event, are_sound
from tagreplay.times import TIME_LIMIT

_TEXTS = st.sampled_from(["a", "b", "é", "x\0y", "\U0001f600", "long" * 20])
_TIMES = st.sampled_from([-1.5, 0.0, 1.0, 2.0, 2.25, 1.3e9])


def _values(kind):
    match kind:
        case inspect.UnionType():
            return st.one_of(*map(_values, kind.types))
        case inspect.StrType():
            return _TEXTS if kind.min_length else _TEXTS | st.just("")
        case inspect.VarTupleType():
            return st.lists(_values(kind.item_type), max_size=3).map(tuple)
        case inspect.DictType():
            return st.dictionaries(_values(kind.key_type), _values(kind.value_type), max_size=2)
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
    simple = {inspect.FloatType: _TIMES, inspect.BoolType: st.booleans()}
    return {**simple, inspect.NoneType: st.none()}[type(kind)]


events = st.one_of(
    st.builds(kind.cls, **{field.name: _values(field.type) for field in kind.fields})
    for kind in inspect.multi_type_info(get_args(Event))
).filter(lambda event: are_sound([event], TIME_LIMIT))
event_lists = st.lists(events, max_size=20)
