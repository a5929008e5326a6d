"""explain."""

from argparse import Namespace

import pandas as pd

from sweeper.analysis import builds
from sweeper.analysis.why import explain as records
from sweeper.analysis.why import words
from sweeper.analysis.why.effects import effects
from sweeper.cli import output
from sweeper.explainer import explained
from sweeper.store.folder import Store


def explain(arguments: Namespace) -> int:
    store, form = Store.open(arguments.directory), arguments.format
    kernels, rows = explained(
        store, arguments.point or "best", arguments.other, measure=arguments.measure, objective=arguments.objective
    )
    if form in ("table", "markdown"):
        lines = words.of_two(kernels, *rows) if len(rows) == 2 else words.of_point(kernels, *rows)
        sweep = words.of_parameters(kernels, rows[0]) if arguments.parameters or not arguments.point else []
        warnings = [line for warning in builds.warnings(kernels.table) for line in ("", warning)]
        output.print_lines([*(sweep[1:] if arguments.parameters else [*lines, *sweep]), *warnings], form)
        return 0
    if arguments.parameters:
        found, inner = effects(kernels, rows[0]), "steps"
    else:
        found, inner = records.of_two(kernels, *rows) if len(rows) == 2 else records.of_point(kernels, *rows), "causes"
        output.print_notes(words.how_to_collect(kernels, found, rows)[1:], form)
    if form == "json":
        output.print_json(found)
    else:
        flat = [{**each, **part} for each in found for part in each[inner] or [{}]]
        plain = [{name: value for name, value in row.items() if not isinstance(value, dict | list)} for row in flat]
        output.print_frame(pd.DataFrame(plain), form)
    return 0
