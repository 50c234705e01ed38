import json

import pytest

from tagreplay.predictions import Prediction, Predictions
from tagreplay.state.tables import MemoryStore, State
from tagreplay_consumers.reports.predictions import PredictionsFile

ODD = 'a"\\\n\r\x0b\x85é'
POSTS = [
    Prediction(7.0, "ann", "r1", ("web", ODD), {"bll": [ODD, "web", "css"], ODD: []}),
    Prediction(7.25, ODD, ODD, ("sql",), {"bll": ["css"], ODD: ["web", "sql"]}, private=True),
]


@pytest.mark.parametrize("k", [1, 2, 10])
def test_each_post_is_a_line_of_json(tmp_path, k):
    file = PredictionsFile(tmp_path / "out", State(MemoryStore()), k, continuing=False)
    predictions = Predictions.of(["bll", ODD], POSTS)
    file.write(Predictions.of([]))
    file.write(predictions)
    file.close()
    expected = [
        {"time": time, "user": post.user, "resource": post.resource, "tags": post.tags}
        | {"suggested": {label: tags[:k] for label, tags in post.suggested.items()}}
        | ({"private": True} if post.private else {})
        for time, post in zip([7, 7.25], POSTS, strict=True)
    ]
    lines = [json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in expected]
    assert file.lines(predictions) == [f"{line}\n".encode() for line in lines]
    assert (tmp_path / "out").read_bytes() == b"".join(file.lines(predictions))
