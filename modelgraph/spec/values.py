"""The kinds of value that the graph language has, each with a plain message for anything else."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from modelgraph.errors import suggest
from modelgraph.spec.document import QUOTE_IT

MAX_LANDMARKS = 2_000_000
_RANGE = re.compile(r"\s*([0-9]{1,9})\s*\.\.\s*([0-9]{1,9})\s*")


def fault(message: str) -> PydanticCustomError:
    return PydanticCustomError("plain", "{message}", {"message": message.encode(errors="replace").decode()})


def fault_at(key: str, message: str) -> ValidationError:
    return ValidationError.from_exception_data("graph", [{"type": fault(message), "loc": (key,), "input": None}])


def _plain(error: Any, fields: Sequence[str]) -> str:
    given = error["input"]
    match error["type"]:
        case "plain":
            return error["msg"]
        case "extra_forbidden":
            return f'unknown key "{error["loc"][-1]}".{suggest(str(error["loc"][-1]), fields)}'
        case "missing":
            return f'"{error["loc"][-1]}" is required.'
        case "literal_error":
            choices = [choice.strip("'") for choice in re.split(", | or ", error["ctx"]["expected"])]
            if str(given) in choices:
                return f"write {given} with no quotes."
            return f'"{given}" is not allowed here.{suggest(str(given), choices)}'
        case "string_type" if isinstance(given, dict | list):
            return f"expected text. {QUOTE_IT}"
        case "model_type" | "dict_type":
            return f"expected keys with values, such as {{key: value}}, but found {given!r:.60}."
        case "too_long":
            return f"may have at most {error['ctx']['max_length']:,} entries."
        case "too_short":
            return f"needs at least {error['ctx']['min_length']} of them." if given else "is empty."
        case "tuple_type":
            return f"expected a list, such as [a, b], but found {given!r:.60}."
    return f"{error['msg'].removeprefix('Value error, ').replace('Input should', 'should')}, but is {given!r:.60}."


class Settings(BaseModel):
    """Base of every part of a graph: immutable, with no unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _in_plain_words(cls, value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError as error:
            details: list[InitErrorDetails] = [
                {"type": fault(_plain(item, list(cls.model_fields))), "loc": item["loc"], "input": None}
                for item in error.errors()
            ]
            raise ValidationError.from_exception_data(cls.__name__, details) from None

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Without the cached properties, which an update may make wrong."""
        copy = super().model_copy(update=update, deep=deep)
        for name in copy.__dict__.keys() - type(self).model_fields.keys():
            del copy.__dict__[name]
        return copy


def expecting(what: str, *words: str) -> WrapValidator:
    """One message for a union, in place of one for each of its branches."""

    def check(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            hint = suggest(value, words) if isinstance(value, str) else ""
            if isinstance(value, str) and re.fullmatch(r"[0-9]+([.,][0-9]+)?", value):
                hint = f" Did you mean the number {value.replace(',', '.')}, without quotes?"
            raise fault(f"expected {what}, but found {value!r:.60}.{hint if 'mean' in hint else ''}") from None

    return WrapValidator(check)


def as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return getattr(value, "text", str(value)) if isinstance(value, int | float) else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise fault(f"is not a regular expression: {error}.") from None
    return text


def _pattern(text: str) -> str:
    if "{case}" not in text:
        raise fault(f'"{text}" must have {{case}} where the name of the case stands, as in "images/{{case}}.png".')
    return text


Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float)]
Names = Annotated[tuple[Text, ...], BeforeValidator(as_list, json_schema_input_type=Text | list[Text])]
Count = Annotated[StrictInt, Field(ge=1)]
Index = Annotated[StrictInt, Field(ge=0, lt=MAX_LANDMARKS)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Weight = Annotated[float, Field(ge=0, strict=True)]
Share = Annotated[float, Field(gt=0, lt=1, strict=True)]
Regex = Annotated[Text, AfterValidator(_regex)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Modes = Annotated[Count | Share | Literal["all"], expecting('a count, a variance share below 1, or "all"', "all")]
Alpha = Annotated[
    Annotated[float, Field(ge=0, lt=1, strict=True)] | Literal["auto"],
    expecting('a number from 0 to below 1, or "auto"', "auto"),
]
Selection = Annotated[
    tuple[Annotated[Index | str, expecting("an index from 0, a range a..b or a name")], ...],
    BeforeValidator(as_list, json_schema_input_type=int | str | list[int | str]),
]


def select(selection: Sequence[int | str], names: dict[str, int]) -> list[int]:
    """The indices that a selection of indices, ranges and names stands for. Raises ValueError with the cause."""
    indices: list[int] = []
    for item in selection:
        if isinstance(item, int):
            indices.append(int(item))
        elif item in names:
            indices.append(names[item])
        elif match := _RANGE.fullmatch(item):
            first, last = map(int, match.groups())
            if last < first:
                raise ValueError(f"the range {item} runs backwards. Write {last}..{first}.")
            if len(indices) + last - first >= MAX_LANDMARKS:
                raise ValueError(f"a source may have at most {MAX_LANDMARKS:,} landmarks.")
            indices.extend(range(first, last + 1))
        else:
            hint = suggest(item, names) or " Write a range as 0..9, and give names under the source's `names`."
            raise ValueError(f'no landmark is named "{item}".{hint}')
    return indices
