"""Validation results as Great Expectations' Data Docs draw them.

Its whole pages fetch scripts and styles from the internet, so only their tables are taken.
"""

import html
from functools import cache
from typing import Any

from great_expectations.core.expectation_validation_result import ExpectationValidationResultSchema
from great_expectations.render.renderer.content_block import ValidationResultsTableContentBlockRenderer
from great_expectations.render.view import DefaultJinjaComponentView


def results_table(results: list[dict[str, Any]]) -> str:
    """HTML for the results of one suite, given as JSON."""
    outcomes = [ExpectationValidationResultSchema().load(result) for result in results]
    for outcome in outcomes:
        # GX takes a description for HTML, and then for a template.
        expectation = outcome.expectation_config
        expectation.description = html.escape(expectation.description).replace("$", "&#36;")
    table: Any = ValidationResultsTableContentBlockRenderer.render(outcomes)
    return _view().render({"content_block": table.to_json_dict()})


@cache
def _view() -> DefaultJinjaComponentView:
    return DefaultJinjaComponentView()
