"""Results on outside data, through the command."""

import gzip
import json
import random

import pytest

import transcription
from support import DATA, SIX, read_lines, run_json, shared


def sample(name):
    return gzip.decompress((DATA / f"conformance/{name}.gz").read_bytes())


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("names", [["events.jsonl"], ["posts.jsonl", "access.log"]])
def test_conformance_sample(tmp_path, names, shuffled):
    for name in names:
        lines = sample(name).decode().splitlines(keepends=True)
        if shuffled:
            random.Random(1).shuffle(lines)
        (tmp_path / name).write_text("".join(lines))
    options = "--site", "bibsonomy", "--recommenders", SIX, "--predictions", "out.jsonl"
    result = run_json("replay", *names, *options, cwd=tmp_path)

    found = read_lines(tmp_path / "out.jsonl")
    expected = list(map(json.loads, sample("expected.jsonl").splitlines()))
    if shuffled:
        for lines in found, expected:
            lines.sort(key=lambda line: (line["time"], line["resource"]))
    assert found == expected
    assert (result["events"], result["posts"], result["rejected"]) == (4606, 600, 0)


def test_stack_exchange_dump(tmp_path):
    folder, out = shared("data/stackexchange-cardano"), tmp_path / "out.jsonl"
    assert run_json("replay", folder, "--preset", "paper", "--predictions", out)["posts"] == 1040
    pairs = [(line["suggested"]["bll"], line["tags"]) for line in read_lines(out)[520:]]
    scores = transcription.metrics(pairs, 5)
    assert (round(scores["f"], 4), round(scores["f_strict"], 4)) == (0.1385, 0.1111)


def test_movielens_has_one_post_per_user_and_film():
    result = run_json("replay", shared("data/movielens-small"))
    rows = shared("data/movielens-small/tags.csv").read_text().splitlines()[1:]
    assert result["posts"] == len({tuple(row.split(",")[:2]) for row in rows})
    assert result["events"] == result["posts"] + result["edits"] + 100_836
