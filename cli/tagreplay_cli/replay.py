"""`tagreplay replay` and `tagreplay demo`."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import click

from tagreplay.errors import InputError, SettingsError
from tagreplay.evaluator import Report
from tagreplay.pipeline import Pipeline
from tagreplay_cli import reading, serving, wiring
from tagreplay_cli.settings import Settings
from tagreplay_consumers.predictions import PredictionsFile
from tagreplay_consumers.prometheus import SummaryCollector
from tagreplay_consumers.summary import Summary
from tagreplay_consumers.terminal import Terminal, print_result
from tagreplay_producers.pacing import Pacer
from tagreplay_producers.synthetic import synthetic_traffic
from tagreplay_producers.traffic import Traffic
from tagreplay_streams.embedded import Replay


def run_replay(settings: Settings, files: Sequence[Path] | None) -> None:
    """Replay the files, or synthetic traffic if there are none."""
    reading.check_outputs(files or (), settings.predictions, settings.rejects)
    with ExitStack() as stack:
        terminal = stack.enter_context(Terminal())
        pipeline = stack.enter_context(wiring.open_pipeline(settings))
        summary = Summary(pipeline.report(), settings.k, synthetic=files is None)
        continuing = summary.report.time is not None
        _check_kind(pipeline, summary)
        serving.serve(settings, stack, terminal, [SummaryCollector(lambda: summary)])

        traffic = reading.read_traffic(settings, files, terminal) if files else _made_up(settings)
        stack.enter_context(closing(traffic))
        summary.rejected, summary.dropped = traffic.rejected, traffic.dropped
        if not traffic.posts and not summary.report.posts:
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

        with wiring.stop_requests() as stop:
            pace = Pacer(settings.speed, settings.max_idle).pace
            summary.report = replay.run(traffic.blocks(), pace, watch, stop.is_set)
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


def _check_kind(pipeline: Pipeline, summary: Summary) -> None:
    """Made-up and real traffic never share a state."""
    marks = pipeline.state.table("synthetic", bool, bool)
    if summary.report.time is not None and marks[""] != summary.synthetic:
        raise SettingsError(f"this state holds {'synthetic' if marks[''] else 'real'} traffic")
    marks.put("", summary.synthetic)


def _made_up(settings: Settings) -> Traffic:
    traffic = Traffic()
    for events in synthetic_traffic(settings.size, settings.seed):
        traffic.add("synthetic", events)
    return traffic
