from __future__ import annotations

from dglmodels.analyses.spec import ANALYSIS_PARAMS
from dglmodels.classifier.spec import EXPORT_MODEL, model_types
from dglmodels.condensation.spec import EVALUATOR, EVALUATOR_PARAMS, condensation_defaults, evaluation_stages
from dglmodels.spec.method import Method

METHOD = Method(
    [*EVALUATOR_PARAMS, *ANALYSIS_PARAMS],
    evaluation_stages(None),
    help="The real graph under the same evaluator",
    defaults=condensation_defaults,
    problems=EVALUATOR.problems,
    export=EXPORT_MODEL,
    export_types=model_types,
)
