import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil import userfile
from hil.errors import InputError

CLEAN = "rack: Köln\nnics:\n  - mac: 52:54:00:12:30:45\n    slot: 2\n"
DATA = {"rack": "Köln", "nics": [{"mac": "52:54:00:12:30:45", "slot": 2}]}
quickly = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def load(tmp_path, content, schema=None):
    path = tmp_path / "f.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return userfile.load_yaml(path, schema).data


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(e) for e in ("utf-8-sig", "utf-16", "utf-32")),
        *(f"\ufeff{CLEAN}".encode(e) for e in ("utf-16-be", "utf-32-be")),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("\n  ", "\n\t"),
        CLEAN + "\x1a",
        f"---\n{CLEAN}---\n",
        f"```yaml\n{CLEAN}```\n",
        "// a note\n" + json.dumps(DATA, indent="\t"),
    ],
)
def test_a_resaved_file_reads_like_the_clean_one(tmp_path, content):
    assert load(tmp_path, content) == DATA


@pytest.mark.parametrize(
    "text", ["52:54:00:12:30:45", "525400123045", "0123", "1.10", "1e5", "off", "2027-01-31"]
)
def test_field_case_13_text_that_yaml_would_convert_stays_text(tmp_path, text):
    assert load(tmp_path, f"a: {text}") == {"a": text}


def test_scalars_take_the_type_that_the_schema_asks_for(tmp_path):
    types = {"serial": "string", "word": "string", "port": "integer", "flag": "boolean"}
    schema = {"properties": {key: {"type": kind} for key, kind in types.items()}}
    data = load(tmp_path, "{serial: 1234, word: True, port: '623', flag: no}", schema)
    assert data == {"serial": "1234", "word": "True", "port": 623, "flag": False}


def test_a_choice_may_be_in_any_case(tmp_path):
    schema = {"properties": {"protocol": {"enum": ["ipmi"]}, "release": {"enum": ["2026.1"]}}}
    data = load(tmp_path, "{protocol: IPMI, release: 2026.1}", schema)
    assert data == {"protocol": "ipmi", "release": "2026.1"}


def test_a_merged_key_gives_way_to_the_mappings_own(tmp_path):
    assert load(tmp_path, "a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}")["b"] == {"x": 1, "y": 3}


LAUGHS = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
WIDE = "- &a {" + ", ".join(f"k{n}: 1" for n in range(5000)) + "}\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3", ":3: this key is given twice, first on line 1"),
        ("a: 1\n---\na: 2", ":3: a second document"),
        ("# nothing", "is empty"),
        ("a: [1,\nb: 2", "not valid YAML or JSON.*starts on line 1"),
        ("a: \u201cx\u201d", ":1: typographic quotes"),
        ("a:\n    b:\n        c: 1\n\td: 2", ":4: .*indent with spaces"),
        ("a:\n\t- b: 1\n\t  c:\n\t\td: 2", ":2: .*indent with spaces"),
        (CLEAN.encode("utf-16-le"), "save the file as UTF-8"),
        (CLEAN.encode("utf-16-be"), "save the file as UTF-8"),
        (CLEAN.encode("utf-16")[:-1], "save the file as UTF-8"),
        (b"", "is empty"),
        ("a: 1\nb: \x00", ":2: a control character"),
        ('a: "\\0"', ":1: an escape"),
        (b"a: 1\nb: \x81", "damaged, or not text"),
        (b"PK\x03\x04", "a workbook or a zip archive"),
        ("a: &a [*a]", "unknown alias"),
        pytest.param("[" * 5000, "nest", id="deep"),
        pytest.param(LAUGHS, "too large", id="laughs"),
        pytest.param(f"[&a {'x' * 100_000}{', *a' * 9000}]", ":1: too large", id="long scalar"),
        pytest.param(
            f"- &a {{? {'x' * 100_000}}}\n" + "- *a\n" * 9000, ":161: too l", id="long key"
        ),
        pytest.param(WIDE + "- <<: *a\n" * 50_000, ":100: too large", id="merge keys"),
        pytest.param(b"#" * (userfile.SIZE_LIMIT + 1), "over the limit of 4 MiB", id="large"),
    ],
)
def test_damage_is_refused_with_line_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*: Is a directory"):
        userfile.read_text(tmp_path)


SCHEMA = {
    "required": ["name"],
    "additionalProperties": False,
    "properties": {"name": {}, "pw": {"type": "object"}, "port": {"maximum": 9}},
}


def test_every_schema_error_is_given_at_its_line(tmp_path):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, "nmae: x\n\nport: 10", SCHEMA)
    assert [line.partition("f.yaml:")[2] for line in str(refusal.value).split("\n")] == [
        "1: name is missing",
        "1: nmae: unknown key; did you mean name?",
        "3: port: must be at most 9",
    ]


def test_a_small_file_that_expands_to_many_problems_gets_a_short_answer(tmp_path):
    schema = {"items": {"items": {"type": "object"}}}
    with pytest.raises(InputError, match=r"and at least 180 more$"):
        load(tmp_path, f"[&a [{'x, ' * 400}]{', *a' * 400}]", schema)


def test_the_first_of_several_merged_mappings_wins(tmp_path):
    assert load(tmp_path, "<<: [{x: 1}, {x: 2, y: 2}]") == {"x": 1, "y": 2}


@quickly
@given(
    st.text("aöé€\xa0\u201c東Ж", max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
)
def test_a_few_letters_among_addresses_keep_their_meaning(word, encoding):
    raw = f"name,rack,mac\nn1,{word},02:00:5e:10:00:01\n".encode(encoding, "replace")
    assert userfile.text.decode(raw, "f") == raw.decode(encoding)


@pytest.mark.parametrize(
    "form",
    ["pw: X", "pw: *X", "pw: !X", "pw: !X!X", "pw: @X", 'pw: "X', "pw: X: X", "{pw: a,X}", "pw:X"],
)
def test_no_error_quotes_a_password(form):
    with pytest.raises(InputError) as refusal:
        userfile.parse_yaml(form.replace("X", "hunter2"), "f", SCHEMA | {"type": "object"})
    assert "hunter2" not in str(refusal.value)


WORDS = st.text("ab:#-1 é'\"", max_size=6).filter(lambda word: word != "<<")
SCALARS = st.none() | st.booleans() | st.integers(-99, 99) | WORDS


@quickly
@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner)))
def test_json_reads_as_json_does(data):
    assert userfile.parse_yaml(json.dumps([data]), "f").data == [data]


@quickly
@given(st.lists(st.sampled_from(["\\", "\\ud83d\\udd27", "🔧", "é", '"', "u"])).map("".join))
def test_text_that_json_escaped_comes_back(text):
    assert userfile.parse_yaml(json.dumps({"a": text}), "f").data == {"a": text}
