"""This module writes verdicts as JUnit XML, which CI services display as tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from sweeper.analysis.ranking.statistics import ChangeVerdict
from sweeper.model import Status
from sweeper.text.display import printable

# A case with any other verdict has no such element, and passes.
_ELEMENT_OF_VERDICT: dict[str, str] = {
    ChangeVerdict.WORSE: "failure",
    Status.FAILED: "failure",
    ChangeVerdict.UNDECIDED: "skipped",
}


@dataclass(frozen=True)
class JunitCase:
    """A case is one thing that was judged, which a CI service shows as one test."""

    name: str
    verdict: str
    message: str


def junit_xml(suite_name: str, cases: Sequence[JunitCase]) -> str:
    """Return a document with one test suite. It is in ASCII, so that it is right whatever encoding stdout has."""
    counts = Counter(_ELEMENT_OF_VERDICT.get(case.verdict) for case in cases)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite_name,
        tests=str(len(cases)),
        failures=str(counts["failure"]),
        errors="0",
        skipped=str(counts["skipped"]),
    )
    for case in cases:
        test = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=printable(case.name))
        if case.verdict in _ELEMENT_OF_VERDICT:
            ElementTree.SubElement(test, _ELEMENT_OF_VERDICT[case.verdict], message=printable(case.message))
        ElementTree.SubElement(test, "system-out").text = printable(f"{case.verdict}: {case.message}")
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()
