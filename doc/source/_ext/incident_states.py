"""The directive `incident-states`: the table of states, as a diagram."""

import itertools
from collections.abc import Iterator

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.ext.graphviz import graphviz
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata

from cloudmanager_avail.model import incident
from cloudmanager_avail.model.incident import TRANSITIONS, State

_USUAL = [State.WATCHING, State.FENCING, State.EVACUATING, State.RECOVERED]
_NEEDS_OPERATOR = [State.HELD, State.WAITING, State.HALTED, State.INCOMPLETE]


def _arrows() -> Iterator[str]:
    """Each is written from the earlier state, which dot then puts higher."""
    for early, late in itertools.combinations(State, 2):
        down, up = late in TRANSITIONS[early], early in TRANSITIONS[late]
        if down and (early, late) in itertools.pairwise(_USUAL):
            yield f"{early} -> {late} [color=black, penwidth=3, weight=20]"
            down = False
        if down or up:
            way = "both" if down and up else "forward" if down else "back"
            yield f"{early} -> {late} [dir={way}]"


def _dot() -> str:
    lines = [
        'node [shape=box, style="rounded,filled", fillcolor=white, '
        'fontname="sans-serif"]',
        "edge [color=gray40]",
        "nodesep=0.7",
        "ranksep=0.4",
        *_arrows(),
        *(f'{state} [fillcolor="#ffe0a3"]' for state in _NEEDS_OPERATOR),
        'any [label="any state", shape=plaintext]',
        f"any -> {State.CLOSED} [style=dashed]",
    ]
    return "digraph states {\n" + "\n".join(lines) + "\n}\n"


class IncidentStates(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_dependency(incident.__file__)
        alt = "; ".join(
            f"{state} leads to {', '.join(sorted(successors))}"
            for state, successors in TRANSITIONS.items()
            if successors
        )
        options = {"docname": self.env.docname}
        return [graphviz(code=_dot(), options=options, alt=alt)]


def setup(app: Sphinx) -> ExtensionMetadata:
    app.setup_extension("sphinx.ext.graphviz")
    app.add_directive("incident-states", IncidentStates)
    return {"parallel_read_safe": True}
