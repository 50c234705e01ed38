"""The embedded replay, against the time of merely decoding its input."""

import shutil

from inputs import write_jsonl, write_log
from measure import command, decoding, row


def replay(folder, posts, seed):
    """`replay` with `--state`, from JSON Lines and from a raw log."""
    events = write_jsonl(folder / "events.jsonl", posts, seed)
    log = write_log(folder / "access.log", folder / "posts.jsonl", posts, seed)
    cases = {
        "`lr-t+bll`, JSON Lines": (events, "--recommenders", "lr-t+bll"),
        "`lr-t+bll`, log and posts": (*log, "--site", "bibsonomy", "--recommenders", "lr-t+bll"),
        "default line-up, JSON Lines": (events,),
    }
    command("demo")  # leaves the compiled code on disk
    for name, arguments in cases.items():
        baseline = decoding(events)
        cost = command("replay", *arguments, "--state", folder / "state")
        shutil.rmtree(folder / "state")
        ratio = f"{cost.seconds / baseline:.1f}x decoding ({baseline:.2f} s)"
        row(name, f"{cost.seconds:.1f} s", ratio, f"{cost.megabytes:.0f} MB")
