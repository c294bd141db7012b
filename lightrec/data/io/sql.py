"""The text of a condition: its tokens, the slips that it is refused for, and its plain comparisons."""

import re
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from lightrec.data.io.comparisons import Value
from lightrec.errors import require

_BARE_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}-0\d)(?:[ T]\d\d?:\d\d(?::\d\d)?)?\b"
_TEXT, _NUMBER = r"'(?:[^']|'')*'", r"\d+\.?\d*(?:[eE][-+]?\d+)?\b\.?|\.\d+"
_TOKEN = rf"""{_TEXT}|"[^"]*"|`[^`]*`|{_BARE_DATE}|{_NUMBER}|\w+(?:\.\w+)*|<=>|[<>=!]=|<>|::|\|\||!?~~?\*?|\S"""
_RELATION = r"[<>=!]?=|<>|[<>]"
_OPERATOR = rf"[-+*/%,]|\|\||{_RELATION}|AND|OR|NOT|BETWEEN|I?LIKE|WHEN|THEN|ELSE"
_BEFORE_OPERAND, _AFTER_OPERAND = rf"(?i){_OPERATOR}|\(|CASE|FROM", rf"(?i){_OPERATOR}|\)|::|!?~.*|IS|IN|AS|END"
_NO_COLUMN = rf"(?i){_OPERATOR}|CASE|NULL|TRUE|FALSE|UNKNOWN|CURRENT_(DATE|TIME\w*)|LOCALTIME\w*"
_LOGIC = r"AND|OR|NOT|WHEN|THEN|ELSE|END"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}

# These match the text that `normalised` returns, in which one blank stands between any two tokens.
_COLUMN, _VALUE = r'"[^"]+"', rf"(?:(?:DATE |TIMESTAMP )?{_TEXT}|(?:- )?(?:{_NUMBER}))"
_COMPARISON = re.compile(
    rf"(?i){_TEXT}(?! (?:{_RELATION}) \")|(?P<before>(?:^|\(|\b(?:{_LOGIC})) )(?:"
    rf"(?P<column>{_COLUMN}) (?:(?P<relation>{_RELATION}) (?P<value>{_VALUE})"
    rf"|(?P<negated>NOT )?(?:BETWEEN (?P<bounds>{_VALUE} AND {_VALUE})|IN \( (?P<list>{_VALUE}(?: , {_VALUE})*) \)))"
    rf"|(?P<first>{_VALUE}) (?P<mirrored>{_RELATION}) (?P<second>{_COLUMN})"
    rf")(?= (?:$|\)|(?:{_LOGIC})\b))"
)


class Comparison(NamedTuple):
    """A column set against written values, by <, <=, =, >= or >. With = it may have several, of which any will do."""

    column: str
    relation: str
    values: list[Value]

    def __str__(self) -> str:
        spelt = ["'" + of.replace("'", "''") + "'" if isinstance(of, str) else str(of) for of in self.values]
        return "( " + " OR ".join(f'"{self.column}" {self.relation} {value}' for value in spelt) + " )"


def parsed(sql: str) -> pl.Expr:
    return pl.sql_expr(normalised(sql))


def normalised(sql: str) -> str:
    """Return SQL with each column in double quotes, even a keyword such as `user`, and each date in single ones."""
    tokens = ["(", *re.findall(_TOKEN, sql), ")"]
    _refuse_slips(tokens)
    for place, (before, token, after) in enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False), 1):
        is_operand = re.fullmatch(_BEFORE_OPERAND, before) and re.fullmatch(_AFTER_OPERAND, after)
        is_name = token.replace(".", "").isidentifier() and not re.fullmatch(_NO_COLUMN, token)
        if (is_operand and is_name) or re.fullmatch("`.*`", token):
            tokens[place] = f'"{token.strip("`")}"'
        elif re.fullmatch(_BARE_DATE, token):
            tokens[place] = f"'{token}'"
    return " ".join(tokens[1:-1])


def with_comparisons(sql: str, replaced: Callable[[Comparison], str]) -> str:
    """Return the SQL with what a function gives in place of each comparison of a column with written values."""

    def rewritten(found: re.Match[str]) -> str:
        if found["before"] is None:  # within quotes
            return found[0]
        column, values = (found["column"] or found["second"])[1:-1], found["value"] or found["first"]
        relation = found["relation"] or _MIRRORED.get(found["mirrored"], found["mirrored"]) or "="
        values = list(map(_value, re.findall(f"(?i){_VALUE}", values or found["bounds"] or found["list"])))
        if found["bounds"]:
            ends = (Comparison(column, of, [end]) for of, end in zip((">=", "<="), values, strict=True))
            text = f"( {' AND '.join(map(replaced, ends))} )"
        else:
            text = replaced(Comparison(column, relation if relation in _MIRRORED else "=", values))
        return found["before"] + (f"( NOT {text} )" if found["negated"] or relation in ("<>", "!=") else text)

    return _COMPARISON.sub(rewritten, f" {normalised(sql)} ")


def _value(text: str) -> Value:
    if text.endswith("'"):
        return text[text.index("'") + 1 : -1].replace("''", "'")
    return int(number) if re.fullmatch(r"-?\d+", number := text.replace(" ", "")) else float(number)


def _refuse_slips(tokens: list[str]) -> None:
    """Refuse what other languages allow and SQL would read in another sense."""
    require("&" not in tokens and "|" not in tokens, "In a condition, write AND for & and OR for |.")
    relations = [0]  # by depth, since the last word of logic
    for token in tokens:
        if token == "(":
            relations.append(0)
        elif token == ")":
            relations = relations[:-1] or [0]
        elif re.fullmatch(f"(?i){_LOGIC}|,", token):
            relations[-1] = 0
        elif re.fullmatch(_RELATION, token):
            relations[-1] += 1
            require(relations[-1] < 2, "Join two comparisons by AND or OR, or write a range as x BETWEEN 10 AND 30.")
