from typing import Literal

import pytest

from orchestrator.errors import InputError
from orchestrator.formats.documents import parse_document
from orchestrator.formats.validation import validate
from orchestrator.values import Value

BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 70))


def test_yaml_scalars_stay_as_typed():
    data = parse_document("[007, no, 1.10, 2024-01-02, 12:30, ~, 'null']", "yaml", "f")
    assert data == ["007", "no", "1.10", "2024-01-02", "12:30", None, "null"]


def test_yaml_merges():
    assert parse_document("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "yaml", "f")["b"] == {"x": "1", "y": "3"}


@pytest.mark.parametrize(
    ("syntax", "text", "message"),
    [
        ("json", '{"a": 1,\n"\\u0061": 2}', "line 2: the key 'a' is given twice"),
        ("json", '{"a":\n"\\ud800"}', "line 2: .*surrogate"),
        ("json", '{"a":\n1,}', "line 2: not valid JSON"),
        ("json", "[NaN]", "line 1: NaN"),
        ("json", "[" * 100_000, "limit of 64"),
        ("json", "9" * 5000, "too many digits"),
        ("yaml", "a: 1\na: 2", "line 2: the key 'a' is given twice"),
        ("yaml", "a: 1\nb: c: d", "line 2: not valid YAML"),
        ("yaml", 'a: "\\ud800"', "line 1"),
        ("yaml", "a: 1\nb: \x1b", "line 2: .*U.001B"),
        ("yaml", "a: !!python/object:os.x 1", "tag"),
        ("yaml", "a:\xa01\nb: 2", "Line 1 has a no-break space"),
        ("yaml", "a: &a [*a]", "no finished anchor"),
        ("yaml", "a: 1\n---\nb: 2", "line 3: a second"),
        ("yaml", "[" * 100_000, "limit of 64"),
        ("yaml", BOMB, "aliases expand"),
        ("yaml", ALIAS_CHAIN, "line 64: .*limit of 64"),
        ("toml", "a = 1\na = 2\n", "line 2: not valid TOML"),
        ("toml", "a = " + "[" * 100_000, "limit of 64"),
        ("toml", "a." * 100_000 + "a = 1", "limit of 64"),
    ],
    ids=lambda value: value[:20],
)
def test_faults(syntax, text, message):
    with pytest.raises(InputError, match=message):
        parse_document(text, syntax, "f")


@pytest.mark.parametrize(("syntax", "form"), [("json", '{"a": %s}'), ("yaml", "a: %s"), ("toml", "a = %s")])
def test_the_depth_limit_is_exact(syntax, form):
    assert "a" in parse_document(form % ("[" * 63 + "]" * 63), syntax, "f")
    with pytest.raises(InputError, match="limit of 64"):
        parse_document(form % ("[" * 64 + "]" * 64), syntax, "f")


class Endpoint(Value):
    api: Literal["openai", "anthropic"] = "openai"
    max_concurrency: int = 1


class Config(Value):
    providers: dict[str, Endpoint] = {}  # noqa: RUF012
    spare: tuple[Endpoint, ...] | None = None
    either: str | Endpoint = ""


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"provider": {}}, "provider: unknown key. Did you mean 'providers'?"),
        ({"providers": {"a/b": {"apy": 1}}}, """providers."a/b".apy: unknown key. Did you mean 'api'?"""),
        ({"spare": [{}, {"api": "x"}]}, "spare[1].api: 'x' is not valid. Use 'openai' or 'anthropic'."),
        ({"spare": [{"max_concurrency": "x"}]}, "expected a whole number, but found 'x'."),
        ({"either": {"apy": 1}}, "either.apy: unknown key. Did you mean 'api'?"),
        ([], "f: expected keys with values, but found a list."),
    ],
)
def test_validation_names_the_place_and_the_cure(data, message):
    with pytest.raises(InputError) as raised:
        validate(Config, data, "f")
    assert message in str(raised.value)
