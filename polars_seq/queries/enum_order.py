"""Comparing Enums by their own order, as polars does.

Where an ENUM meets text, DuckDB casts the ENUM to text, and so compares alphabetically. Those
casts show in a statement's typed plan. A literal that causes one is given the ENUM's type, and a
comparison that is still alphabetical after that is refused.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from polars_seq.core.errors import SeqError, listing
from polars_seq.queries.sql_text import enum_type, literal

Node: TypeAlias = dict[str, Any]
Labels: TypeAlias = tuple[str, ...]

_COMPARISON = re.compile("COMPARE_(LESS|GREATER|BETWEEN|NOT_BETWEEN)")
_SORTING = re.compile("greatest|least|(list|array)_(reverse_)?(sort|grade_up)")
# These give one of their operands, or all of them together, and so need one type for them.
_MERGING = re.compile(
    "OPERATOR_COALESCE|CASE_EXPR|coalesce|greatest|least|list_value|list_concat|row|struct_pack"
)
_WRITTEN_CAST = re.compile(rb"::|(try_)?cast\s*\(", re.IGNORECASE)
_ORDERS_TEXT = re.compile(r"(?<!<)(?<!-)[<>]=?\s*'|'\s*[<>](?!>)|between\s*'|greatest|least", re.I)
_MAY_ORDER = re.compile(r"['<>]|between|greatest|least", re.IGNORECASE)


def may_misorder(query: str, alphabets: list[list[str]]) -> bool:
    """Tell whether a query is worth planning beforehand, given the labels of each Enum."""
    return _MAY_ORDER.search(query) is not None and any(a != sorted(a) for a in alphabets)


def in_enum_order(statement: str, plan_of: Callable[[str], Node]) -> str:
    """Return the statement with typed literals. `plan_of` is DuckDB's ``json_serialize_plan``."""
    text = statement.encode()  # A plan's locations count bytes.
    while not (plan := plan_of(text.decode()))["error"]:
        literals = dict(found for node in _nodes(plan) for found in _untyped_literals(node, text))
        if not literals:
            for node in filter(_orders, _nodes(plan)):
                _refuse_text(node, text)
            return text.decode()
        # The new types may carry through a subquery to further comparisons, so plan again.
        for end in sorted(literals, reverse=True):
            text = text[:end] + f"::{enum_type(literals[end])}".encode() + text[end:]
    if plan["error_type"] == "not implemented" and _ORDERS_TEXT.search(statement):
        raise SeqError(
            "DuckDB compares an Enum with text alphabetically, and this statement cannot be "
            "checked for that. Compare in a statement before it, as in "
            "CREATE TABLE chosen AS FROM careers WHERE ...; PIVOT chosen ON ..."
        )
    return text.decode()  # Running it gives the better message for any other error.


def _nodes(value: Any) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _nodes(inner)


def _operands(value: Any) -> Iterator[Node]:
    """Yield the expressions that stand directly below a node."""
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict) and "expression_class" in inner:
            yield inner
        elif isinstance(inner, dict | list):
            yield from _operands(inner)


def _is(kinds: re.Pattern[str], node: Node) -> bool:
    name = node["qname"]["path"][-1] if "qname" in node else node.get("name")
    return any(kinds.fullmatch(str(word)) for word in (name, node.get("type")))


def _orders(node: Node) -> bool:
    kind = str(node.get("comparison", node.get("type")))  # A join's condition has a "comparison".
    return bool(_COMPARISON.match(kind)) or _is(_SORTING, node)


def _is_cast(node: Node) -> bool:
    return bool(node["type"] == "OPERATOR_CAST")


def _is_written(cast: Node, text: bytes) -> bool:
    """Tell the user's casts from DuckDB's own, which take the location of their operand."""
    place = cast.get("query_location", len(text))
    is_shared = place == next(_operands(cast)).get("query_location")
    return not is_shared and _WRITTEN_CAST.match(text, min(place, len(text))) is not None


def _alphabets(expression: Node) -> set[Labels]:
    kind = expression.get("return_type")
    enums = (node["type_info"] for node in _nodes(kind) if node.get("id") == "ENUM")
    return {tuple(enum.get("values", ())) for enum in enums}


def _merged(node: Node, text: bytes) -> Iterator[Node]:
    """Yield a node's operands, and those that they merely pass on."""
    for operand in _operands(node):
        yield operand
        if _is(_MERGING, operand) or (_is_cast(operand) and not _is_written(operand, text)):
            yield from _merged(operand, text)


def _lost_orders(node: Node, text: bytes) -> set[Labels]:
    """Return the alphabets that DuckDB turns into text, to give a node's operands one type."""
    lost: set[Labels] = set()
    for cast in filter(_is_cast, _merged(node, text)):
        if not _is_written(cast, text):
            lost |= _alphabets(next(_operands(cast))) - _alphabets(cast)
    return {labels for labels in lost if list(labels) != sorted(labels)}


def _untyped_literals(node: Node, text: bytes) -> Iterator[tuple[int, Labels]]:
    """Yield where each literal ends that should have the type of the Enum beside it."""
    if not (_orders(node) or _is(_MERGING, node)):
        return
    lost = _lost_orders(node, text)
    if len(lost) != 1:
        return
    (labels,) = lost
    for operand in _merged(node, text):
        if operand["type"] == "VALUE_CONSTANT" and operand["value"].get("value", "") in labels:
            spelling = literal(operand["value"].get("value", "")).encode()
            end = operand.get("query_location", len(text)) + len(spelling)
            if text[end - len(spelling) : end] == spelling and text[end : end + 2] != b"::":
                yield end, labels


def _refuse_text(node: Node, text: bytes) -> None:
    if lost := _lost_orders(node, text):
        raise SeqError(
            f"The query would order the Enum of {listing(min(lost))} alphabetically, since it "
            "meets text that is not one of those labels in quotes, or another Enum. Correct the "
            "label, or give both sides the same Enum type. For the alphabetical order, write "
            "column::VARCHAR."
        )
