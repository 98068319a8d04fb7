"""How many trials a round has."""

from __future__ import annotations

from study.spec.schema import GENERATIONAL_SAMPLERS
from study.spec.study import Study

SMALLEST_BATCH = 4
_SMALLEST_GENERATION = 8
_FEWEST_ROUNDS = 4


def batch_for(study: Study, searches: int, places: int) -> int:
    """Enough to fill the `places` that the hardware has for trials, while the sampler still has rounds to learn in."""
    assert study.search
    least = _SMALLEST_GENERATION if study.search.sampler in GENERATIONAL_SAMPLERS else SMALLEST_BATCH
    return max(least, min(places // searches, study.most_trials // _FEWEST_ROUNDS))
