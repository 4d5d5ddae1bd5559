"""A small, lenient GraphQL executor over dicts, for the mock GitHub. It shares no code with the broker's checker.

An object is a dict with a `__typename`. A member may be a function of the field's arguments. A list that is asked
for `nodes` or `totalCount` serves as a connection. A field that the object lacks is null.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

TOKEN = re.compile(r'#[^\n]*|"""(?:\\"""|[\s\S])*?"""|"(?:\\.|[^"\\])*"|\.\.\.|[\w.+-]+|[^\s,]')
CONNECTION = {"nodes", "edges", "totalCount", "pageInfo"}
INTERFACES = {
    "RepositoryNode": {"Issue", "IssueComment", "PullRequest", "PullRequestReview"},
    "Actor": {"User", "Organization"},
    "RepositoryOwner": {"User", "Organization"},
}


class GraphQLError(Exception):
    pass


@dataclass
class Variable:
    name: str


@dataclass
class Selection:
    """A field; with the name "...", a fragment, which is named by `alias` or is inline on the type `on`."""

    name: str
    alias: str = ""
    on: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    children: list["Selection"] = field(default_factory=list)


class Document:
    def __init__(self, text: str) -> None:
        self.tokens = [token for token in reversed(TOKEN.findall(text)) if token[0] != "#"]
        self.operations: dict[str, Selection] = {}
        self.fragments: dict[str, Selection] = {}
        self.variables: dict[str, Any] = {}
        try:
            while self.tokens:
                self.read_definition()
        except (IndexError, ValueError) as error:
            raise GraphQLError("Parse error") from error

    def accept(self, token: str) -> bool:
        return bool(self.tokens) and self.tokens[-1] == token and bool(self.tokens.pop())

    def read_definition(self) -> None:
        kind = "query" if self.tokens[-1] == "{" else self.tokens.pop()
        name = "" if self.tokens[-1] in "({@" else self.tokens.pop()
        definition = Selection(kind, on=self.tokens.pop() if self.accept("on") else "")
        if self.accept("("):
            variable = ""
            while (token := self.tokens.pop()) != ")":
                if token == "$":
                    variable = self.tokens.pop()
                elif token == "=":
                    definition.arguments[variable] = self.read_value()
        definition.children = self.read_selections()
        (self.fragments if kind == "fragment" else self.operations)[name] = definition

    def read_pairs(self, end: str) -> dict[str, Any]:
        pairs = {}
        while (key := self.tokens.pop()) != end:
            self.accept(":")
            pairs[key] = self.read_value()
        return pairs

    def read_value(self) -> Any:
        token = self.tokens.pop()
        if token == "$":
            return Variable(self.tokens.pop())
        if token == "{":
            return self.read_pairs("}")
        if token == "[":
            items = []
            while not self.accept("]"):
                items.append(self.read_value())
            return items
        if token.startswith('"""'):
            return token[3:-3]
        return token if token.isidentifier() and token not in ("true", "false", "null") else json.loads(token)

    def read_selections(self) -> list[Selection]:
        while self.accept("@"):
            self.tokens.pop()
            if self.accept("("):
                self.read_pairs(")")
        selections = []
        if self.accept("{"):
            while not self.accept("}"):
                selections.append(self.read_selection())
        return selections

    def read_selection(self) -> Selection:
        name = self.tokens.pop()
        if name != "...":
            selection = Selection(self.tokens.pop() if self.accept(":") else name, alias=name)
            selection.arguments = self.read_pairs(")") if self.accept("(") else {}
        elif self.accept("on"):
            selection = Selection(name, on=self.tokens.pop())
        else:
            selection = Selection(name, alias="" if self.tokens[-1] in "{@" else self.tokens.pop())
        selection.children = self.read_selections()
        return selection

    def bind(self, value: Any) -> Any:
        if isinstance(value, Variable):
            return self.variables.get(value.name)
        if isinstance(value, dict):
            return {key: self.bind(item) for key, item in value.items()}
        return [self.bind(item) for item in value] if isinstance(value, list) else value

    def select(self, value: Any, selections: list[Selection]) -> Any:
        if value is None or not selections:
            return value
        if isinstance(value, list):
            if not CONNECTION & {selection.name for selection in selections}:
                return [self.select(item, selections) for item in value]
            edges = [{"node": item} for item in value]
            value = {"nodes": value, "edges": edges, "totalCount": len(value), "pageInfo": {"hasNextPage": False}}
        result = {}
        for selection in selections:
            if selection.name == "...":
                fragment = self.fragments[selection.alias] if selection.alias else selection
                if value.get("__typename") in INTERFACES.get(fragment.on, {fragment.on}) or not fragment.on:
                    result.update(self.select(value, fragment.children))
                continue
            member = value.get(selection.name)
            member = member(self.bind(selection.arguments)) if callable(member) else member
            result[selection.alias] = self.select(member, selection.children)
        return result


def execute(request: dict[str, Any], roots: dict[str, Any]) -> dict[str, Any]:
    """`roots` has the objects for "query" and "mutation"."""
    try:
        document = Document(request["query"])
        name = request.get("operationName") or next(iter(document.operations))
        operation = document.operations[name]
        given = request.get("variables") or {}
        document.variables = operation.arguments | (json.loads(given) if isinstance(given, str) else given)
        return {"data": document.select(roots[operation.name], operation.children)}
    except GraphQLError as error:
        return {"data": None, "errors": [{"type": "NOT_FOUND", "message": str(error)}]}
