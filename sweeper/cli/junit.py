"""Verdicts as JUnit XML, which CI services display as tests."""

from collections.abc import Sequence
from xml.etree import ElementTree

from sweeper.text.display import printable

_ELEMENTS = {"worse": "failure", "failed": "failure", "undecided": "skipped"}


def print_junit(suite: str, cases: Sequence[tuple[str, str, str]]) -> None:
    """Each case is a name, a verdict and a message."""
    kinds = [_ELEMENTS.get(verdict) for _, verdict, _ in cases]
    counts = {"tests": len(cases), "failures": kinds.count("failure"), "errors": 0, "skipped": kinds.count("skipped")}
    root = ElementTree.Element("testsuites")
    parent = ElementTree.SubElement(root, "testsuite", {"name": suite} | {k: str(v) for k, v in counts.items()})
    for (name, verdict, message), kind in zip(cases, kinds, strict=True):
        case = ElementTree.SubElement(parent, "testcase", classname=suite, name=printable(name))
        if kind:
            ElementTree.SubElement(case, kind, message=printable(message))
        ElementTree.SubElement(case, "system-out").text = printable(f"{verdict}: {message}")
    ElementTree.indent(root)
    print(ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True).decode())
