"""Following a log as it grows and is rotated, on a fake clock."""

import random
from contextlib import closing
from itertools import islice

import pytest

from tagreplay import SettingsError
from tagreplay_producers.files.source import MAX_LINE
from tagreplay_producers.intake import Intake
from tagreplay_producers.site import Site

SITE = Site.load("bibsonomy")


def line(second, tag="a"):
    return f'::1 - u [01/Jan/2020:00:00:{second:02} +0000] "GET /tag/{tag} HTTP/1.1" 200 1\n'


def append(path, text):
    with path.open("a") as file:
        file.write(text)


class Follower:
    def __init__(self, path):
        self.now, self.taken, self.rejects = 0.0, [], []
        self.traffic = Intake(None, SITE, self.rejects.append).read([path], follow=True)
        self.traffic.clock, self.traffic.sleep = lambda: self.now, self._sleep
        self.close, self._blocks = self.traffic.close, self.traffic.blocks()

    def _sleep(self, seconds):
        assert seconds <= 0.2
        self.now += seconds

    def wait(self, polls=30):
        self.taken += filter(len, islice(self._blocks, polls))
        return [event.tags[0] for block in self.taken for event in block.events]


def marked(blocks):
    return sorted(pair for b in blocks for pair in zip(b.fingerprints, b.times, strict=True))


@pytest.mark.parametrize("seed", range(6))
def test_fingerprints_are_those_of_a_later_read(tmp_path, seed):
    chance, log = random.Random(seed), tmp_path / "log"
    log.write_text(line(0) * (seed % 3))
    with closing(Follower(log)) as follower:
        for step in range(60):
            text = line(step // 4, chance.choice("ab"))
            cut = chance.randrange(len(text))
            for part in (text[:cut], text[cut:]):
                append(log, part)
                follower.wait(chance.choice([1, 1, 30]))
            if step % 13 == 12 and seed % 2:
                log.rename(tmp_path / f"log.{step}")
            elif step % 13 == 12:
                (tmp_path / f"log.{step}").write_text(log.read_text())
                log.write_text("")
                follower.wait(1)
        follower.wait()
    assert marked(follower.taken) == marked(Intake(site=SITE).read([tmp_path]).blocks())


def test_a_second_is_held_until_whole_and_a_renamed_file_is_still_read(tmp_path):
    log = tmp_path / "log"
    log.write_text(line(1) + line(3, "c"))
    with closing(Follower(log)) as follower:
        assert follower.wait(3) == ["a"]
        old = log.rename(tmp_path / "log.1")
        log.write_text(line(4, "e"))
        follower.wait(1)
        append(old, line(3, "d") + line(2, "b"))
        assert follower.wait() == list("abcde")
        assert any(list(block.times % 60).count(3) == 2 for block in follower.taken)


def test_later_bad_lines_are_reported_with_their_numbers(tmp_path):
    (log := tmp_path / "log").write_text(line(1))
    with closing(Follower(log)) as follower:
        append(log, "x" * 3 * MAX_LINE + "\nnonsense\n" + line(2, "b"))
        assert follower.wait() == ["a", "b"]
        assert ([r.line for r in follower.rejects], follower.traffic.rejected) == ([2, 3], 2)


def test_the_present_moves_on_while_following(tmp_path, monkeypatch):
    (log := tmp_path / "log").write_text("")
    with closing(Follower(log)) as follower:
        monkeypatch.setattr("time.time", lambda: 5e9)
        append(log, line(1).replace("2020", "2100"))
        assert follower.wait() == ["a"]


def test_only_files_that_can_grow_are_followed(tmp_path):
    (tmp_path / "a.csv").write_text("user,item,time,tags\nu,r,1,a\n")
    with pytest.raises(SettingsError, match="--follow needs"):
        Intake().read([tmp_path], follow=True)
