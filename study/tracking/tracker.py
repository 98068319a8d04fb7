"""MLflow during a run. Its failures never stop a study: the store has everything, and the next run catches up."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from study.report.results import Results
from study.store.store import Store
from study.store.study_folder import StudyFolder
from study.tracking.mirror import Mirror
from study.tracking.server import Server
from study.tracking.stamp import Stamp

_SECONDS_BETWEEN_UPDATES = 30
_SECONDS_BETWEEN_LINES = 2


class Tracker:
    def __init__(self, store: Store, store_id: str, say: Callable[[str], None]) -> None:
        self._store, self._store_id, self._say = store, store_id, say
        self._server = Server(store.results, say)
        self.shown_uri = self._server.shown_uri
        self._stopped, self._busy = threading.Event(), threading.Lock()
        self._is_following = False

    def follow(self, folder: StudyFolder) -> None:
        """Add finished configurations in the background, using at most a twentieth of a core."""
        if self._is_following:
            return
        self._is_following = True

        def keep_up() -> None:
            pause = 0.0
            while not self._stopped.wait(pause):
                started = time.monotonic()
                with self._busy, suppress(Exception):  # the final update reports what is still wrong
                    results = Results(folder.manifest(), self._store, folder.path)
                    self._mirror(results).update(final=False, stopped=self._stopped.is_set)
                pause = max(_SECONDS_BETWEEN_UPDATES, 20 * (time.monotonic() - started))

        threading.Thread(target=keep_up, daemon=True).start()

    def stop(self) -> None:
        """Let the background finish the run that it is writing, so that none is left running."""
        self._stopped.set()
        if self._busy.acquire(timeout=1):
            self._busy.release()

    def sync_unless_current(self, results: Results) -> None:
        """Importing MLflow takes longer than all else that a finished study does when it is run again."""
        if self._server.remote:
            self.sync(results)
            return
        stamp = Stamp(self._server, results)
        if not stamp.is_current() and self.sync(results) is not None:
            stamp.write()

    def sync(self, results: Results) -> str | None:
        """Returns the experiment's id, or None if MLflow could not be reached."""
        try:
            with self._busy:
                mirror = self._mirror(results)
                mirror.update(final=True, on_progress=self._progress())
                return mirror.experiment
        except Exception as error:
            cause = self._server.redact(" ".join(str(error).split()))[:300]
            self._say(f"warning: MLflow at {self.shown_uri} is behind, and the next run will catch up: {cause}")
            return None

    def _mirror(self, results: Results) -> Mirror:
        return Mirror(self._server, results, self._store_id)

    def _progress(self) -> Callable[[int, int], None]:
        said_at = time.monotonic()

        def say_now_and_then(done: int, total: int) -> None:
            nonlocal said_at
            if time.monotonic() - said_at > _SECONDS_BETWEEN_LINES:
                self._say(f"MLflow: {done:,} of {total:,} runs written")
                said_at = time.monotonic()

        return say_now_and_then
