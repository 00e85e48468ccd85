import pytest

from trinity_sim.errors import TrinitySimError
from trinity_sim.files.tables import parse_table


def table(text):
    return parse_table(text.encode(), "t.csv", lambda header: "run_time" in header, '"run_time"')


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("name,run_time\na b,1.5", 2),
        ("Name ; Run Time;\n a b ; 1,5;", 2),
        ("run_time\tname\n1.5\ta b\t", 2),
        ('"name", "run_time"\n"a b", "1.5"', 2),
        ("Results, as of May\n\nname,run_time\n,\n# a note\nname,run_time\na b,1.5\n\n", 7),
        ("sep=;\n# name;run_time\na b;15e-1", 3),
    ],
)
def test_rows_read_the_same_and_keep_their_lines(text, line):
    (row,) = table(text).rows
    assert (row.text("name"), row.number("run_time"), row.line) == ("a b", 1.5, line)


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        ("name,run_time\na,1.234", 1.234),
        ('name,run_time\na,"1,234.5"', 1234.5),
        ("name;run_time\na;1.234,5", 1234.5),
        ("name;run_time\na;1.234.567", 1234567),
        ("name;run_time\na;0,234", 0.234),
        ("name;run_time\na;1 234", 1234),
        ("name;run_time\na;1.234\nb;2,5", 1234),
        ("name;run_time\na;1.234\nb;2.5", 1.234),
        ('name,run_time\n"2,5",1.234', 1.234),
    ],
)
def test_the_decimal_mark_comes_from_the_cell_or_its_neighbours(rows, value):
    assert table(rows).rows[0].number("run_time") == value


@pytest.mark.parametrize("cell", ["1024", "1024.0", "1,024", "1.024e3", "+1024", "1'024"])
def test_whole_numbers(cell):
    assert table(f"name;run_time\na;{cell}").rows[0].integer("run_time") == 1024


@pytest.mark.parametrize(
    ("cell", "read", "cause"),
    [
        ("1.234", "number", "could mean 1.234 or 1234"),
        ("2,000", "integer", "could mean 2 or 2000"),
        ("nan", "number", "not a number"),
        ("1e999", "number", "not a number"),
        ("1 2", "integer", "not a whole number"),
        ("2.5", "integer", "not a whole number"),
        ("", "integer", "empty"),
        ("0", "integer", "1 or more"),
        ("1e30", "integer", "too large"),
    ],
)
def test_a_doubtful_cell_is_refused_by_row_and_column(cell, read, cause):
    (row,) = table(f"name;run_time\nfirst;{cell}").rows
    with pytest.raises(TrinitySimError, match=f'line 2 ."first"., column "run_time": .*{cause}'):
        getattr(row, read)("run_time")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,time\na,1", 'no header row.*"run_time"'),
        ("name,run_time\n\n", "no rows"),
        ('name,run_time,note\na,1,"oops\nb,2,x\n', "line 2 opens a quote"),
        ("run_time,Run Time\n1,2", "two columns"),
        ("run_time\n" + "x" * 200_000, "line 2 is not a table row"),
        ("run_time\n" + "1\n" * 100_001, "limit of 100,000 rows"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_table_is_refused(text, cause):
    with pytest.raises(TrinitySimError, match=cause):
        table(text).rows[0].text("run_time")


def test_other_columns_are_those_that_hold_something():
    found = table("name,run_time,note,blank\na,1,x,,y")
    assert found.other_columns({"name", "run_time"}) == ["note", "column 5"]
