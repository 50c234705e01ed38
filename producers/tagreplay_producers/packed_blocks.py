"""A block in MessagePack, as the external sort and the envelopes carry it."""

from typing import Any

import numpy as np
from msgspec import DecodeError, Struct
from numpy.typing import NDArray

from tagreplay.blocks import (
    FIELD_TYPES,
    FLAG_FIELDS,
    JSON_FIELDS,
    KINDS,
    NUMBER_FIELDS,
    PAGES,
    TEXT_FIELDS,
    TYPES,
    VALUE_TYPES,
    Block,
    Texts,
    absent_columns,
)
from tagreplay.events import MAX_TAG, MAX_TAGS, PAGE_FIELDS
from tagreplay.times import TIME_LIMIT


class _Texts(Struct, array_like=True):
    names: list[str]
    codes: bytearray

    @staticmethod
    def of(texts: Texts) -> "_Texts":
        return _Texts(texts.names, _raw(texts.codes, "<i4"))

    def texts(self) -> Texts:
        return Texts(self.names, np.frombuffer(self.codes, "<i4"))


class PackedBlock(Struct, forbid_unknown_fields=True):
    """Arrays are little-endian. A field that no event has is left out."""

    times: bytearray
    kinds: bytearray
    fingerprints: bytearray
    texts: dict[str, _Texts]
    numbers: dict[str, bytearray]
    tags: _Texts
    tag_starts: bytearray
    has_tags: bytearray

    @staticmethod
    def of(block: Block) -> "PackedBlock":
        return PackedBlock(
            _raw(block.times, "<f8"),
            _raw(block.kinds, "u1"),
            _raw(block.fingerprints, "<u8"),
            {field: _Texts.of(texts) for field, texts in block.texts.items() if texts.names},
            {f: _raw(each, "<f8") for f, each in block.numbers.items() if not np.isnan(each).all()},
            _Texts.of(block.tags),
            _raw(block.tag_starts, "<i4"),
            _raw(block.has_tags, "u1"),
        )

    def block(self) -> Block:
        """The block, on trust. `check` what another program may have written."""
        texts, numbers = absent_columns(len(self.kinds))
        return Block(
            np.frombuffer(self.times, "<f8"),
            np.frombuffer(self.kinds, "u1"),
            np.frombuffer(self.fingerprints, "<u8"),
            texts | {field: each.texts() for field, each in self.texts.items()},
            numbers | {field: np.frombuffer(each, "<f8") for field, each in self.numbers.items()},
            self.tags.texts(),
            np.frombuffer(self.tag_starts, "<i4"),
            np.frombuffer(self.has_tags, "u1") != 0,
        )


def check(block: Block) -> None:
    """Raise a ValueError unless the columns hold valid events: compiled code will trust them."""
    _check_shape(block)
    _check_values(block)
    _check_presence(block)


def _raw(array: NDArray[Any], layout: str) -> Any:
    return np.ascontiguousarray(array, layout).data


def _require(holds: bool | np.bool_, column: str, fault: str) -> None:
    if not holds:
        raise ValueError(f"column `{column}` {fault}")


def _check_shape(block: Block) -> None:
    _require(len(block.texts) == len(TEXT_FIELDS), "texts", "has an unknown field")
    _require(len(block.numbers) == len(NUMBER_FIELDS), "numbers", "has an unknown field")
    arrays: dict[str, NDArray[Any]] = {
        "kinds": block.kinds,
        "fingerprints": block.fingerprints,
        "has_tags": block.has_tags,
        **{field: texts.codes for field, texts in block.texts.items()},
        **block.numbers,
    }
    for column, array in arrays.items():
        _require(len(array) == len(block), column, "is not as long as `times`")
    _require((block.kinds < len(KINDS)).all(), "kinds", "has an unknown kind")
    starts, tags = block.tag_starts, len(block.tags.codes)
    spans = len(starts) == len(block) + 1 and starts[0] == 0 and starts[-1] == tags
    _require(spans and (starts[1:] >= starts[:-1]).all(), "tag_starts", "does not divide the tags")
    for field, texts in {**block.texts, "tags": block.tags}.items():
        codes, least = texts.codes, 0 if field == "tags" else -1
        _require(((codes >= least) & (codes < len(texts.names))).all(), field, "has a stray code")
        uses = np.bincount(codes + 1, minlength=len(texts.names) + 1)
        _require(uses[1:].all(), field, "has an unused name")


def _check_values(block: Block) -> None:
    _require((abs(block.times) < TIME_LIMIT).all(), "times", "is out of range")
    _require((block.tag_counts <= MAX_TAGS * block.has_tags).all(), "tags", "has too many tags")
    _require(max(map(len, block.tags.names), default=0) <= MAX_TAG, "tags", "has too long a tag")
    for field, texts in block.texts.items():
        if field in JSON_FIELDS:
            _check_json(field, texts)
        else:
            lengths, kind = set(map(len, texts.names)), VALUE_TYPES[field]
            fit = all((kind.min_length or 0) <= length <= kind.max_length for length in lengths)
            _require(fit, field, "has an empty or too long a text")
    for field, numbers in block.numbers.items():
        given = numbers[~np.isnan(numbers)]
        is_flag = field in FLAG_FIELDS
        valid = (given == 0) | (given == 1) if is_flag else abs(given) < TIME_LIMIT
        _require(valid.all(), field, "is out of range")


def _check_json(field: str, texts: Texts) -> None:
    try:
        values = list(map(JSON_FIELDS[field], texts.names))
    except DecodeError as error:
        raise ValueError(f"column `{field}`: {error}") from None
    _require(None not in values, field, "has a null")


def _check_presence(block: Block) -> None:
    present = {field: texts.codes >= 0 for field, texts in block.texts.items()}
    present |= {field: ~np.isnan(numbers) for field, numbers in block.numbers.items()}
    for field, given in {**present, "tags": block.has_tags}.items():
        allowed, needed = _PRESENCE[field].take(block.kinds, axis=1)
        _require((given <= allowed).all(), field, "is given for an event without that field")
        _require((given >= needed).all(), field, "is absent for an event that needs it")


def _presence(field: str) -> NDArray[np.bool_]:
    """Which kinds of event may have a field, and which must."""
    allowed = [field in event.__struct_fields__ for event in TYPES]
    needed = [len(FIELD_TYPES[event].get(field, ())) == 1 for event in TYPES]
    needed[: len(PAGES)] = (needed[0] or field in PAGE_FIELDS[page] for page in PAGES)
    return np.array([allowed, needed])


_PRESENCE = {field: _presence(field) for field in (*TEXT_FIELDS, *NUMBER_FIELDS, "tags")}
