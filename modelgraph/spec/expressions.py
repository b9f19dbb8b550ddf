"""The text of a measure or a criterion to a tree. Nothing is ever run as code."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

MAX_LENGTH = 4000  # characters
MAX_DEPTH = 40  # of brackets, calls and signs within one another
COMPARISONS = ("<", "<=", ">", ">=")

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>[^\W\d]\w*)
    | (?P<quoted>'[^']*'|"[^"]*"|`[^`]*`)
    | (?P<index>\[[^][]*\])
    | (?P<sign>\*\*|[<>=!]=|\S)
    | (?P<end>$))""",
    re.VERBOSE,
)
_TYPESET = {"−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">=", "**": "^"}
_ADVICE = {
    "==": " A shape is never exactly on a value. Write abs(a - b) <= tolerance.",
    "!=": " A shape is never exactly on a value. Write abs(a - b) > tolerance.",
    "=": " Compare with <, <=, > or >=.",
    "&": ' Write "and".',
    "|": ' Write "or".',
    ",": " Write decimals with a point, as in 2.5.",
    ".": " Write a landmark of a source as source[name].",
    "°": " Numbers have no units: angles are in degrees.",
}


class ExpressionError(Exception):
    """The cause, as a sentence."""


@dataclass(frozen=True)
class Syntax:
    form: str
    """`number`, `name`, `index`, `call`, `prefix`, or `chain`: operands of one precedence, read from the left."""
    words: tuple[str, ...]
    """The number, the name, the name and what its brackets hold, or the operators."""
    operands: tuple["Syntax", ...]
    text: str

    def names(self) -> Iterator[str]:
        if self.form in ("name", "index"):
            yield self.words[0]
        for operand in self.operands:
            yield from operand.names()


def parse(text: str) -> Syntax:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"an expression may have at most {MAX_LENGTH:,} characters. Cut it into measures.")
    parser = _Parser(text)
    tree = parser.either()
    if parser.kind != "end":
        raise parser.unexpected("an operator")
    return tree


class _Parser:
    """By recursive descent, a method for each precedence. Python's own parser refuses names such as `is`."""

    def __init__(self, text: str) -> None:
        self.text, self.depth, self.end = text, 0, 0
        self.kind = self.word = ""
        self.advance()

    def advance(self) -> str:
        token, word = _TOKEN.match(self.text, self.end), self.word
        assert token and token.lastgroup
        self.kind, self.word = token.lastgroup, _TYPESET.get(token[token.lastgroup], token[token.lastgroup])
        self.behind, (self.start, self.end) = self.end, token.span(token.lastgroup)
        return word

    def unexpected(self, wanted: str) -> ExpressionError:
        if self.kind == "end":
            return ExpressionError(f'"{self.text.strip()[-60:]}" ends where {wanted} should follow.')
        advice = _ADVICE.get(self.word, "")
        if self.kind == "name":
            advice = " Numbers have no units, and a name with a space needs quotes."
        return ExpressionError(f'expected {wanted} at character {self.start + 1}, but found "{self.word}".{advice}')

    def node(self, start: int, form: str, words: list[str], operands: list[Syntax]) -> Syntax:
        return Syntax(form, tuple(words), tuple(operands), self.text[start : self.behind])

    def chain(self, operators: tuple[str, ...], operand: Callable[[], Syntax]) -> Syntax:
        start, words, operands = self.start, [], [operand()]
        while self.word in operators:
            words.append(self.advance())
            operands.append(operand())
        return self.node(start, "chain", words, operands) if words else operands[0]

    def inner(self, read: Callable[[], Syntax]) -> Syntax:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ExpressionError(f"an expression may be nested at most {MAX_DEPTH} deep.")
        tree = read()
        self.depth -= 1
        return tree

    def prefix(self, read: Callable[[], Syntax]) -> Syntax:
        return self.node(self.start, "prefix", [self.advance()], [self.inner(read)])

    def either(self) -> Syntax:
        return self.chain(("or",), lambda: self.chain(("and",), self.comparison))

    def comparison(self) -> Syntax:
        return self.prefix(self.comparison) if self.word == "not" else self.chain(COMPARISONS, self.sum)

    def sum(self) -> Syntax:
        return self.chain(("+", "-"), lambda: self.chain(("*", "/"), self.power))

    def power(self) -> Syntax:
        if self.word in ("+", "-"):
            return self.prefix(self.power)
        start, base = self.start, self.atom()
        return self.node(start, "chain", [self.advance()], [base, self.inner(self.power)]) if self.word == "^" else base

    def atom(self) -> Syntax:
        start, kind = self.start, self.kind
        if kind == "number":
            return self.node(start, "number", [self.advance()], [])
        if self.word == "(":
            self.advance()
            tree = self.inner(self.either)
            self.close()
            return tree
        if kind not in ("name", "quoted"):
            raise self.unexpected("a name or a number")
        name = self.advance()[1:-1] if kind == "quoted" else self.advance()
        if self.kind == "index":
            return self.node(start, "index", [name, self.advance()[1:-1]], [])
        if self.word != "(":
            return self.node(start, "name", [name], [])
        self.advance()
        arguments = [] if self.word == ")" else [self.inner(self.either)]
        while self.word == ",":
            self.advance()
            arguments.append(self.inner(self.either))
        self.close()
        return self.node(start, "call", [name], arguments)

    def close(self) -> None:
        if self.word != ")":
            raise self.unexpected('")"')
        self.advance()
