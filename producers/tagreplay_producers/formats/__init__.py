"""The input formats, in the order in which they are tried."""

from tagreplay_producers.formats import (
    access_log,
    bibsonomy,
    citeulike,
    json_log,
    json_table,
    jsonl,
    movielens,
    netscape,
    parquet,
    pinboard,
    stackexchange,
    table,
    tagrec,
)
from tagreplay_producers.formats.base import Format, LineFormat

FORMATS: dict[str, Format] = {
    "parquet": parquet,
    "netscape": netscape,
    "combined": access_log,
    "jsonl": jsonl,
    "pinboard": pinboard,
    "json-table": json_table,
    "json-log": json_log,
    "stackexchange": stackexchange,
    "table": table,
    "bibsonomy": bibsonomy,
    "movielens": movielens,
    "citeulike": citeulike,
    "tagrec": tagrec,
}
# The formats whose lines stand alone, so that a growing file can be followed.
LINE_FORMATS: dict[str, LineFormat] = {"combined": access_log, "jsonl": jsonl, "json-log": json_log}
