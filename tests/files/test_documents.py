import pytest

from trinity_sim.errors import TrinitySimError
from trinity_sim.files import check_format_version, parse_document


@pytest.mark.parametrize(
    "text",
    [
        'name = "a,]//"\n[dla]\nbuffer_sizes = [1, 2]',
        'Name = " a,]// "\nDLA."Buffer Sizes " = [1, 2,]',
        '{"name": "a,]//", "dla": {"buffer_sizes": [1, 2]}}',
        '// Title\n{" NAME": "a,]//", /* x\ny */ "dla": {"buffer_sizes": [1, 2, ],}, // z\n}',
    ],
)
def test_toml_and_json_give_the_same_document(text):
    assert parse_document(text.encode(), "a") == {"name": "a,]//", "dla": {"buffer_sizes": [1, 2]}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = 1\nb = \nc = 2", "line 2 is not valid TOML"),
        ('/* x\n*/ {"a": 1,\n"b" 2}', "line 3 is not valid JSON"),
        ('{"\u00e9\u00e9\u00e9\u00e9": 1\n"b": 2}', "line 2 .*column 1"),
        (r'{"a": "x\ud800"}', "line 1 .*surrogate"),
        ("a = 1\nb = [1,", "line 2 .*cut short"),
        ('{"a": [1,', "line 1 .*cut short"),
        ("a = \u201cx\u201d", "curly quotes"),
        ("```toml\na = 1\n```", "line 1 .*Markdown"),
        ("a = 1\na = 2\n", "line 2 .*twice"),
        ("a = 1\nA = 2", '"a" is given twice'),
        ('{"x": [{"a": 1, "a": 2}]}', r'"x\[0\].a" is given twice'),
        ('[{"a": 1}]', "holds a list"),
        ("a = " + "[" * 40 + "]" * 40, "limit of 32 levels"),
        ("a = " + "[" * 100_000, "limit of 32 levels"),
        ('{"a":' * 100_000, "limit of 32 levels"),
        ("a." * 100_000 + "a = 1", "limit of 32 levels"),
        ("a = " + "9" * 5000, "too large"),
        ("a = 0x" + "f" * 5000, "a: a number is too large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_document_is_refused_with_its_place(text, cause):
    with pytest.raises(TrinitySimError, match=f"(?s)^f: .*{cause}"):
        parse_document(text.encode(), "f")


@pytest.mark.parametrize(
    ("version", "cause"),
    [(None, "missing"), (3, "newer.*Upgrade"), (0, "not a version"), (True, "not a version")],
)
def test_only_known_format_versions_pass(version, cause):
    check_format_version({"format_version": 2.0}, "f", newest=2)
    with pytest.raises(TrinitySimError, match=cause):
        check_format_version({"format_version": version}, "f", newest=2)
