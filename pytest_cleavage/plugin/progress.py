"""A line now and then on a long run, for logs in which pytest's dots say little."""

import datetime
import time

import pytest

SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, config: pytest.Config, total: int) -> None:
        self._config, self._total, self._done = config, total, 0
        self._start = self._shown = time.monotonic()

    def advance(self, rows: int) -> None:
        self._done += rows
        now = time.monotonic()
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter and now - self._shown >= SECONDS_BETWEEN_LINES and self._done < self._total:
            self._shown = now
            seconds = round((now - self._start) * (self._total / self._done - 1))
            reporter.write("\n")
            reporter.write(
                f"cleavage: {self._done:,} of {self._total:,} done, "
                f"about {datetime.timedelta(seconds=seconds)} left\n",
                flush=True,
            )
