"""The commands with their default recommenders, on each outside data set that has posts."""

import pytest

from support import ROOT, run_json, shared

WITHOUT_POSTS = {"access-log"}
FOLDERS = sorted({path.parent.name for path in ROOT.parent.glob("shared/data/*/*")} - WITHOUT_POSTS)


@pytest.mark.parametrize("name", FOLDERS)
@pytest.mark.parametrize("command", ["replay", "holdout", "study"])
def test_it_finishes(tmp_path, command, name):
    assert run_json(command, shared(f"data/{name}"), cwd=tmp_path)["posts"] > 0
