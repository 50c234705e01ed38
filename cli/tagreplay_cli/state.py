"""`tagreplay state info`."""

from contextlib import closing
from pathlib import Path

import msgspec

from tagreplay.engine import Moment
from tagreplay.manifest import Manifest, stored_counts
from tagreplay.state import State
from tagreplay.times import format_time
from tagreplay_consumers.terminal import printable
from tagreplay_streams.backups import open_view


def print_info(directory: Path, *, as_json: bool) -> None:
    with closing(open_view(directory)) as view:
        state = State(view)
        manifest = state.table("manifest", Manifest, Manifest)[""]
        counts = stored_counts(state)[""]
        time = state.table("moment", Moment, Moment)[""].time
        facts = {
            "format": state.table("format", int, int)[""],
            "cleaning": manifest.cleaning,
            "indexes": sorted(manifest.indexes),
            "watermark": format_time(time) if counts.get("events") else None,
            "counts": counts,
            "users": sum(1 for _ in view.scan(b"accounts/")),
            "resources": sum(1 for _ in view.scan(b"resources/")),
            "bytes": sum(file.stat().st_size for file in directory.rglob("*") if file.is_file()),
        }
    if as_json:
        print(msgspec.json.encode(facts).decode())
        return
    for name, value in facts.items():
        print(f"{name:10} {printable(msgspec.json.encode(value).decode())}")
