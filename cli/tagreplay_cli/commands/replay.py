"""`tagreplay replay` and `tagreplay demo`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tagreplay.blocks import Block
from tagreplay.errors import InputError, SettingsError
from tagreplay.evaluation.totals import Report
from tagreplay.events import Erase, Spam
from tagreplay.pipeline import Pipeline
from tagreplay_cli.settings import Settings
from tagreplay_cli.wiring import reading, running
from tagreplay_cli.wiring.provenance import provenance
from tagreplay_consumers.reports.provenance import record_run
from tagreplay_consumers.reports.summary import Summary, synthetic_marks
from tagreplay_consumers.reports.terminal import Terminal, print_result
from tagreplay_producers.demo import demo_traffic
from tagreplay_producers.formats.bookmarks.owners import check_owners
from tagreplay_producers.ordering.traffic import Traffic
from tagreplay_producers.pacing import Pacer
from tagreplay_streams.embedded.replay import Replay

if TYPE_CHECKING:  # these load aiohttp
    from tagreplay_consumers.web.dashboard import Phase
    from tagreplay_consumers.web.recommending.replayed import ReplayedRemotes

_DEMO_SECONDS = 90
_LARGE = 1 << 22  # bytes


def run_replay(settings: Settings, files: Sequence[Path] | None) -> None:
    """Replay the files, or synthetic traffic if there are none."""
    reading.check_outputs(files or (), settings.predictions, settings.rejects)
    pacer = Pacer(settings.speed, settings.max_idle)
    watched = files is None and sys.stdout.isatty() and not settings.json
    with ExitStack() as serving, ExitStack() as stack:
        terminal = stack.enter_context(Terminal())
        site = reading.site(settings)
        remotes = _remotes(settings, stack) if files else None
        options = {"remotes": remotes, "added": remotes.recommenders} if remotes else {}
        pipeline = stack.enter_context(running.open_pipeline(settings, site=site, **options))
        if remotes:
            remotes.pseudonym = pipeline.pseudonym
        summary = Summary(pipeline.report(), settings.k, synthetic=files is None)
        continuing = summary.report.time is not None
        _check_kind(pipeline, summary)
        summary.provenance = provenance(settings, files or ["(synthetic traffic)"])
        record_run(pipeline.state, summary.provenance)
        page = None
        if watched or settings.port is not None:
            from tagreplay_cli.wiring.watching import Watch

            page = Watch(settings, pipeline, pacer, "replay" if files else "demo")
            page.show(summary, 0, "reading")
            page.start(serving, terminal)

        is_large = any(path.stat().st_size > _LARGE for path in files or () if path.is_file())
        with pipeline.engine.loading() if is_large and not page else nullcontext():
            traffic = (
                reading.read_traffic(settings, files, terminal) if files else _made_up(settings)
            )
        stack.enter_context(closing(traffic))
        if settings.state:
            check_owners(traffic.sources, pipeline.state)
        summary.rejected, summary.dropped = traffic.rejected, traffic.dropped
        if watched and pacer.speed is None:
            ends = [time for block in traffic.blocks() for time in block.times[[0, -1]].tolist()]
            pacer.speed = float(f"{max(1, (ends[-1] - ends[0]) / _DEMO_SECONDS):.1g}")
        # Without posts, an input can still add to a state or take from it.
        upkeep = continuing
        if settings.state and not (traffic.posts or continuing or settings.follow):
            upkeep = _removes_users(traffic)
        if not (traffic.posts or upkeep or settings.follow):
            raise InputError(
                f"the input holds no posts, so there is nothing to score ({len(traffic):,} other "
                f"events). Give the site's posts too.\n{summary.left_out()}".strip()
            )

        if page:
            page.enter("preparing")
        pipeline.engine.prepare(len(traffic), traffic.posts)
        sinks = stack.enter_context(running.predictions_files(settings, pipeline))
        replay = Replay(pipeline, sinks, settings.commit_interval)

        def watch(report: Report, phase: "Phase" = "running") -> None:
            summary.report = report
            done = replay.taken + replay.repeats.skipped + traffic.overlapping
            terminal.running(summary, done, len(traffic))
            if page:
                page.show(summary, len(traffic) - done, phase)

        def pace(blocks: Iterable[Block]) -> Iterator[Block]:
            paced = pacer.pace(blocks)
            for block in remotes.in_turn(paced) if remotes else paced:
                yield block
                if page and page.beat():
                    watch(pipeline.report())

        blocks = traffic.blocks()
        if not settings.follow:
            ahead = pipeline.engine.read_ahead(blocks, pipeline.evaluator.catch_up)
            blocks = stack.enter_context(closing(ahead))
        with running.stop_requests() as stop:
            summary.report = replay.run(blocks, pace, watch, stop.is_set)
        if page:
            watch(summary.report, "stopped" if stop.is_set() else "finished")
        for note in remotes.notes() if remotes else ():
            terminal.note(note)
        if settings.baseline and running.baseline(settings) not in summary.report.recommenders:
            terminal.note(f"--baseline {settings.baseline} is none of the scored labels.")
        if traffic.overlapping:
            terminal.note(f"{traffic.overlapping:,} events stand in several files and count once.")
        if replay.repeats.skipped:
            terminal.note(f"{replay.repeats.skipped:,} events were already in the state.")
        if stop.is_set():
            hint = " The same command continues from here." if settings.state else ""
            terminal.note(f"Stopped before the end.{hint}")

        stack.close()  # the state is released, and only the dashboard goes on
        if summary.report.posts or upkeep:
            print_result(summary, as_json=settings.json)
        if page:
            is_done = bool(summary.report.posts) and not stop.is_set()
            page.finish(terminal, lasting=is_done and sys.stdout.isatty())
    if stop.is_set():
        raise click.Abort
    if not (summary.report.posts or upkeep):
        raise InputError(f"no post is in the totals.\n{summary.left_out()}".strip())


def _remotes(settings: Settings, stack: ExitStack) -> "ReplayedRemotes | None":
    if not (settings.online and settings.online.get("remotes")):
        return None
    from tagreplay_cli.wiring.recommending import online_settings
    from tagreplay_consumers.web.recommending.replayed import ReplayedRemotes

    online = online_settings(settings)
    return stack.enter_context(closing(ReplayedRemotes(online))) if online else None


def _removes_users(traffic: Traffic) -> bool:
    return any(block.events_of(Erase) or block.events_of(Spam) for block in traffic.blocks())


def _check_kind(pipeline: Pipeline, summary: Summary) -> None:
    """Made-up and real traffic never share a state."""
    marks = synthetic_marks(pipeline.state)
    if summary.report.time is not None and marks[""] != summary.synthetic:
        raise SettingsError(f"this state holds {'synthetic' if marks[''] else 'real'} traffic")
    marks.put("", summary.synthetic)


def _made_up(settings: Settings) -> Traffic:
    traffic = Traffic()
    for events in demo_traffic(settings.size, settings.seed):
        traffic.add("synthetic", events)
    return traffic
