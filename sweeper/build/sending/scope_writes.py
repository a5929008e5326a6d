"""This module reads from a syntax tree which globals a statement or a function may change."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

DottedName = tuple[str, ...]  # ("a", "b") stands for a.b
FunctionDefinition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass
class Writes:
    """These are the globals, and the attributes of globals, that some code may change."""

    assigned: set[DottedName] = field(default_factory=set)
    called: set[DottedName] = field(default_factory=set)  # the code calls one of their methods

    def add(self, other: "Writes") -> None:
        self.assigned |= other.assigned
        self.called |= other.called

    def global_names(self) -> list[str]:
        """Return the global that each write starts from. One comes as often as it has writes."""
        return [dotted[0] for dotted in (*self.assigned, *self.called)]


def writes_of_statement(statement: ast.stmt) -> Writes:
    """Return what a statement at the top of a module may change. There, every name is a global."""
    nodes = [statement] if _opens_scope(statement) else _nodes_in_scope(statement)
    return _writes_in(nodes, local_names=set())


def writes_of_function(definition: FunctionDefinition) -> Writes:
    """Return what a function's own statements may change when it is called, apart from its local variables."""
    nodes = _nodes_in_scope(definition)
    declared_global = set()
    for node in ast.walk(definition):
        if isinstance(node, ast.Global):
            declared_global.update(node.names)
    bound_names = {name for name in map(_name_bound_by, nodes) if name is not None}
    return _writes_in(nodes, local_names=bound_names - declared_global)


def _writes_in(nodes: Sequence[ast.AST], local_names: set[str]) -> Writes:
    assigned: set[DottedName] = set()
    called = set()
    for node in nodes:
        name = _name_bound_by(node)
        if name is not None:
            assigned.add((name,))
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            assigned.add(_dotted_name(node))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            called.add(_dotted_name(node.func.value))

    def without_locals(names: set[DottedName]) -> set[DottedName]:
        return {dotted for dotted in names if dotted and dotted[0] not in local_names}

    return Writes(assigned=without_locals(assigned), called=without_locals(called))


def _opens_scope(node: ast.AST) -> bool:
    return isinstance(node, FunctionDefinition | ast.ClassDef)


def _nodes_in_scope(parent: ast.AST) -> list[ast.AST]:
    """Return the nodes below one. A function or a class among them comes without its insides."""
    nodes = []
    pending = list(ast.iter_child_nodes(parent))
    while pending:
        node = pending.pop()
        nodes.append(node)
        if not _opens_scope(node):
            pending += ast.iter_child_nodes(node)
    return nodes


def _name_bound_by(node: ast.AST) -> str | None:
    """Return the name that a node assigns, deletes, imports, takes as a parameter or defines."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        return node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return node.name
    return None


def _dotted_name(node: ast.expr) -> DottedName:
    """Return ("a", "b") for a.b, and for a.b[0].c too. Return () for an expression that starts from no name."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
        else:
            attributes.clear()  # an element has no name, so the change counts as its container's
        node = node.value
    return (node.id, *attributes) if isinstance(node, ast.Name) else ()
