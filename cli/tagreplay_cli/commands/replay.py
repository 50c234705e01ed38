"""`tagreplay replay` and `tagreplay demo`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import click

from tagreplay.blocks import Block
from tagreplay.desk import INDEXES, Desk
from tagreplay.errors import InputError, SettingsError
from tagreplay.evaluation.totals import Report
from tagreplay.experiments.impressions import ImpressionLog
from tagreplay.pipeline import Pipeline
from tagreplay_cli.settings import Settings
from tagreplay_cli.wiring import reading, running
from tagreplay_consumers.reports.predictions import PredictionsFile
from tagreplay_consumers.reports.summary import Summary, synthetic_marks
from tagreplay_consumers.reports.terminal import Terminal, print_result
from tagreplay_producers.ordering.traffic import Traffic
from tagreplay_producers.pacing import Pacer
from tagreplay_producers.synthetic import synthetic_traffic
from tagreplay_streams.embedded import write_ahead_log
from tagreplay_streams.embedded.replay import Replay
from tagreplay_streams.store import RocksStore

_DEMO_SECONDS = 90


def run_replay(settings: Settings, files: Sequence[Path] | None) -> None:
    """Replay the files, or synthetic traffic if there are none."""
    reading.check_outputs(files or (), settings.predictions, settings.rejects)
    pacer = Pacer(settings.speed, settings.max_idle)
    watched = files is None and sys.stdout.isatty() and not settings.json
    indexes = INDEXES if _has_log(settings.state) else ()
    with ExitStack() as stack:
        terminal = stack.enter_context(Terminal())
        pipeline = stack.enter_context(running.open_pipeline(settings, indexes))
        desk = Desk(pipeline.engine)
        if settings.state:
            write_ahead_log.recover(pipeline, desk, settings.state)
        summary = Summary(pipeline.report(), settings.k, synthetic=files is None)
        continuing = summary.report.time is not None
        _check_kind(pipeline, summary)
        page = None
        if watched or settings.port is not None:
            from tagreplay_cli.wiring.watching import Watch

            page = Watch(settings, pipeline, pacer, "replay" if files else "demo")
            page.show(summary, 0)
            page.start(stack, terminal)

        traffic = reading.read_traffic(settings, files, terminal) if files else _made_up(settings)
        stack.enter_context(closing(traffic))
        summary.rejected, summary.dropped = traffic.rejected, traffic.dropped
        if watched and pacer.speed is None:
            ends = [time for block in traffic.blocks() for time in block.times[[0, -1]].tolist()]
            pacer.speed = float(f"{max(1, (ends[-1] - ends[0]) / _DEMO_SECONDS):.1g}")
        if not (traffic.posts or summary.report.posts or settings.follow):
            raise InputError(
                f"the input holds no posts, so there is nothing to score ({len(traffic):,} other "
                f"events). Give the site's posts too.\n{summary.left_out()}".strip()
            )

        sinks = []
        if settings.predictions:
            path, state = settings.predictions, pipeline.state
            file = PredictionsFile(path, state, settings.k, continuing=continuing)
            sinks.append(stack.enter_context(closing(file)))
        replay = Replay(pipeline, sinks, settings.commit_interval)

        def watch(report: Report) -> None:
            summary.report = report
            done = replay.taken + replay.ledger.skipped + traffic.overlapping
            terminal.running(summary, done, len(traffic))
            if page:
                page.show(summary, len(traffic) - done)

        def pace(blocks: Iterable[Block]) -> Iterator[Block]:
            for block in pacer.pace(blocks):
                desk.forget(block.events)
                desk.logbook.commit()
                yield block
                if page and page.due:
                    watch(pipeline.report())

        with running.stop_requests() as stop:
            summary.report = replay.run(traffic.blocks(), pace, watch, stop.is_set)
        if page and not stop.is_set():
            watch(summary.report)
            page.finish()
        if traffic.overlapping:
            terminal.note(f"{traffic.overlapping:,} events stand in several files and count once.")
        if replay.ledger.skipped:
            terminal.note(f"{replay.ledger.skipped:,} events were already in the state.")
        if stop.is_set():
            hint = " The same command continues from here." if settings.state else ""
            terminal.note(f"Stopped before the end.{hint}")

    if summary.report.posts:
        print_result(summary, as_json=settings.json)
    if stop.is_set():
        raise click.Abort
    if not summary.report.posts:
        raise InputError(f"no post is in the totals.\n{summary.left_out()}".strip())


def _has_log(directory: Path | None) -> bool:
    """Whether `serve` left trials or clicks, which an erasure must be able to reach."""
    if directory is None or not directory.exists():
        return False
    with closing(RocksStore(directory, recovering=True)) as store:
        return ImpressionLog(store).used


def _check_kind(pipeline: Pipeline, summary: Summary) -> None:
    """Made-up and real traffic never share a state."""
    marks = synthetic_marks(pipeline.state)
    if summary.report.time is not None and marks[""] != summary.synthetic:
        raise SettingsError(f"this state holds {'synthetic' if marks[''] else 'real'} traffic")
    marks.put("", summary.synthetic)


def _made_up(settings: Settings) -> Traffic:
    traffic = Traffic()
    for events in synthetic_traffic(settings.size, settings.seed):
        traffic.add("synthetic", events)
    return traffic
