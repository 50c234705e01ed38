"""The input formats, in the order in which they are tried."""

from tagreplay_producers.formats import access_log, jsonl, stackexchange, table, tagrec
from tagreplay_producers.formats.base import Format

FORMATS: dict[str, Format] = {
    "jsonl": jsonl,
    "stackexchange": stackexchange,
    "combined": access_log,
    "tagrec": tagrec,
    "table": table,
}
