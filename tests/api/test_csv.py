"""CSV as Python's csv module, NumPy, R, pandas and spreadsheets write it."""

import csv
import gzip
import io
import itertools

import numpy as np
import pytest
from harness import SAFETENSORS_DTYPES

CSV = {"Content-Type": "text/csv"}
NAN, INF = np.nan, np.inf
SQUARE = [[1.5, 2], [3, 4]]


def upload(api, body, query=""):
    return api.put(f"/v1/tensors/x?{query}", body, CSV)


def assert_stored(api, want):
    np.testing.assert_array_equal(api.load("x"), np.array(want, np.float64), strict=True)


@pytest.mark.parametrize(
    ("delimiter", "decimal"), [(",", "."), (",", ","), (";", "."), (";", ","), ("\t", ",")]
)
def test_every_dialect_gives_the_same_table(api, rng, delimiter, decimal):
    array = rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-8, 8, (300, 3))
    names = ["Größe, in m", 'the "b"', "two\nlines"]
    for quoting, end, encoding, top in itertools.product(
        [csv.QUOTE_MINIMAL, csv.QUOTE_ALL],
        ["\n", "\r\n"],
        ["utf-8", "utf-8-sig", "utf-16", "cp1252"],
        [[], [names], [["Run 7; March, 2024", "", ""], ["Count", "300"], [], names]],
    ):
        text = io.StringIO()
        rows = [[repr(x).replace(".", decimal) for x in row] for row in array.tolist()]
        writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=end)
        writer.writerows([*top, *rows[:9], [], *rows[9:], ["", "", ""]])
        reply = upload(api, text.getvalue().encode(encoding)).ok().json()
        assert reply["columns"] == (names if top else [0, 1, 2])
        assert_stored(api, array)


@pytest.mark.parametrize(
    ("text", "query", "want"),
    [
        ("1,2\n3,4", "", [[1, 2], [3, 4]]),
        ("0,1,2\n3,4,5\n", "", [[0, 1, 2], [3, 4, 5]]),
        ("7", "", [[7]]),
        ("1.5,2\r3,4\r", "", SQUARE),
        (' 1.5 , "2" \n \n3,\t4,\n', "", SQUARE),
        ("sep=;\n1,5;2\n3;4\n", "", SQUARE),
        ("a|b\n1.5|2\n3|4\n", "", SQUARE),
        ("# made on 3 May\n# a b\n 1.5  2\n 3  4 \n", "", SQUARE),
        ("# a,b\n1.5,2\n3,4\n", "columns=a,b", SQUARE),
        ("Title\n1.5,2\n3,4\n", "", SQUARE),
        ("a,b\nkg,m\n1.5,2\n3,4\n", "columns=a,b", SQUARE),
        ("a,b\n,m\n1.5,2\n3,4\n", "", SQUARE),
        (",a,,b,\n,1.5,,2,\n,3,,4,\n", "", SQUARE),
        (",a,b\n0,1.5,2\n1,3,4\n", "", SQUARE),
        (",0,1\n0,1.5,2\n1,3,4\n", "", SQUARE),
        ("Title,\n,y\n0,1.5\n", "", [[1.5]]),
        ("A,b\n1.5,2\n3,4\n", "columns=a,B", SQUARE),
        ("Title,\n2024-01,2024-02\n1.5,2\n3,4\n", "", SQUARE),
        (",0\n0,1.5\n1,3\n", "", [[1.5], [3]]),
        ('"a"\t"b"\n"r1"\t1.5\t2\n"r2"\t3\t4\n', "", SQUARE),
        ('"a" "b"\n"1" 1.5 2\n"2" 3 4\n', "", SQUARE),
        ("1.5,2,setosa\n3,4,virginica\n", "columns=0,1", SQUARE),
        ('k,"x,y",z\np,2,1.5\nq,4,3\nTotal,6,4.5\n', "columns=z,%22x,y%22", SQUARE),
        ("k,2019,2020\np,1.5,2\nq,3,4\n", "header=true&columns=2019,2020", SQUARE),
        ("k,5\np,1\nk,v\np,1.5\n", "skip=2&column=v", [1.5]),
        ("Run 3\n\ny\n1.5\n2\n", "column=y", [1.5, 2]),
        ("Wert\n1,5\n2\n", "", [[1.5], [2]]),
        ('Wert\n"1,5"\n"2,5"\n', "", [[1.5], [2.5]]),
        ("1,5\n2,5\n", "decimal=,", [[1.5], [2.5]]),
        ("Title\n1,5\n2,5\n", "delimiter=comma", [[1, 5], [2, 5]]),
        ("a;b\n1,234;5\n", "", [[1.234, 5]]),
        ("a;b\n1.234;5\n", "decimal=comma", [[1234, 5]]),
        ("1.234;1 000\n2.345,5;1\u202f000,5\n", "", [[1234, 1000], [2345.5, 1000.5]]),
        ('"1,234",1.5\n', "", [[1234, 1.5]]),
        ("+1,.5,5.,007,\u22122,1E+02,TRUE,False\n", "", [[1, 0.5, 5, 7, -2, 100, 1, 0]]),
        ("nan,-inf,Inf,-nan\n", "", [[NAN, -INF, INF, NAN]]),
        ("a,b\nNA,\n,\n1,#N/A\n,\n", "missing=nan", [[NAN, NAN], [NAN, NAN], [1, NAN]]),
        ('y\n""\n1\n\n""\n', "missing=nan&column=y", [NAN, 1, NAN]),
        ("k,a\np,\nq,1\n", "missing=nan&column=a", [NAN, 1]),
        ("a b\n1 1.5 2\n2 3 4\n", "", SQUARE),
        ("a\tb\np\t1.5\t2\nq\t3\t4\n", "", SQUARE),
        ("a,b\n0,1.5,2\n1,3,4\n", "", SQUARE),
        ('"1" 1.5 2\n"2" 3 4\n', "", SQUARE),
        ('"x"\n"1" 1.5\n"2" 2\n', "column=x", [1.5, 2]),
        ('"a"\t"b"\n"1"\t1\t\n"2"\t2\t3\n', "missing=nan", [[1, NAN], [2, 3]]),
        (",,a,b\n1,7,1.5,2\n1,8,3,4\n", "", SQUARE),
        (",400,410\n0,1.5,2\n1,3,4\n", "", SQUARE),
        ("1.5 2\n3 4\n# the end of run 5\n", "", SQUARE),
        ("a,b\n1.5,2\n3,4\n,\nSource: us,\nMay\n", "", SQUARE),
        ("k,a\np,1\n\nq,\n", "missing=nan&column=a", [1, NAN]),
        ("Title\ny\n1.5\n", "column=y", [1.5]),
        ("Title\ny\n1.5\n", "skip=1", [[1.5]]),
        ("0\n0.5\n1\n1.5\n", "", [[0], [0.5], [1], [1.5]]),
        ("1,\n3,\n", "missing=nan&columns=0,1", [[1, NAN], [3, NAN]]),
        ("1,\n" * 300 + "3,4\n", "missing=nan", [[1, NAN]] * 300 + [[3, 4]]),
        ("a,b\n7%,-0.5 %\n100%,\u221212.5%\n", "", [[0.07, -0.005], [1, -0.125]]),
        ("a,b\n$,-\n1.5,2\n3,4\n", "", SQUARE),
        (",2020\np,1.5\n", "", [[1.5]]),
        ("day,a,b\nMon,1.5,2\nTue,3,4\n", "columns=1:", SQUARE),
        ("a,b,day\n1.5,2,Mon\n3,4,Tue\n", "columns=:-1", SQUARE),
        ("day,a,b\nMon,1.5,2\nTue,3,4\n", "columns=-2:", SQUARE),
        ("2,x,1.5\n4,y,3\n", "columns=2:3,:1", SQUARE),
        ("1:,b\n1,2\n", "columns=1:", [[1]]),
        (
            'a,kind\n1.5,"x, ""y"""\n3,None\n',
            "labels=None,%22x,+%22%22y%22%22%22",
            [[1.5, 1], [3, 0]],
        ),
        ("k\nno\nyes\nNA\n", "labels=no,yes&column=k&missing=nan", [0, 1, NAN]),
        ("yes\nno\n", "labels=no,yes", [[1], [0]]),
        ("1.5,Grün\n3,Rot\n".encode("cp1252"), "labels=Rot,Gr%C3%BCn", [[1.5, 1], [3, 0]]),
        ("10%\n20%\n", "", [[0.1], [0.2]]),
        ("Satz\n5 %\n7 %\n", "", [[0.05], [0.07]]),
        ("a,b\n5%,6%\n", "", [[0.05, 0.06]]),
        ("a;b\n12,5\u00a0%;1.234,50 €\n1%;-3 €\n", "", [[0.125, 1234.5], [0.01, -3]]),
        ("a;b\n€ 1,5;£2\n3€;£4\n".encode("cp1252"), "", SQUARE),
        ('a\n"$1,234"\n-$5\n$-6\n($7)\n $ (8)\n $ -   \n', "column=a", [1234, -5, -6, -7, -8, 0]),
        ('a,b\n(1.5),(2)\n"1,000.5",4\n', "", [[-1.5, -2], [1000.5, 4]]),
        ("a,b\n£1.5,£2\n3,4\n", "", SQUARE),
        ("10%,50%\n1.5,2\n3,4\n", "columns=10%25,50%25", SQUARE),
        ("a,b\n(1),(2)\n1.5,2\n3,4\n", "", SQUARE),
        ("a,b\n(5),(1)\n6,2\n", "", [[-5, -1], [6, 2]]),
        ("a\n1 234 €\n5 €\n", "", [[1234], [5]]),
        ("a\n(5)\n$ -\n", "", [[-5], [0]]),
        ("k,a\nmax,1\nmax,2\nsum,3\n", "labels=max,sum", [[0, 1], [0, 2], [1, 3]]),
        ("a,b\n", "header=true", np.zeros((0, 2))),
    ],
)
def test_a_file_is_read_as_it_was_meant(api, text, query, want):
    upload(api, text, query).ok()
    assert_stored(api, want)


@pytest.mark.parametrize(
    ("text", "query", "words"),
    [
        ("", "", ["empty"]),
        ("a,b\n", "", ["no numbers"]),
        ("a,b\n\n1,2\n3,x\n", "", ['row 4, column "b": "x"']),
        ("a,b\n1,x\n3,4\n", "", ['row 2, column "b": "x"']),
        ("a,b\n1,2\na,b\n3,4\n", "", ['row 3, column "a"']),
        ("y\n#DIV/0!\n1\n", "", ['row 2, column "y"']),
        ("y\nabout 1.5\n2\n3\n", "", ["row 2", "not a number", "skip=1"]),
        ("1,\n3,\n", "missing=nan", ["column 1", "columns="]),
        (",5\n7,2\n", "", ["header=true", "missing=nan"]),
        ("0\n1.5\n2.0\n3.25\n", "", ["header=true"]),
        ("0,1,2\n5,7.5,1\n", "", ["header=true"]),
        ("0,1,2,3,4\n5,7,1,9,2\n", "", ["header=true"]),
        ("a,b\n1,2\n\nRun 2\n3,4\n", "", ['row 4, column "a": "Run 2"']),
        ("a,b\n1,5,2\n3,5,4\n", "", ["3 cells"]),
        ("a,b\n5%,-\n1,2\n", "", ['row 2, column "b"', "a dash may be zero or a missing"]),
        (",2000\n-3.5,4\n5,1\n", "", ["header=true", "missing=nan"]),
        ("a\n1\n\uff11\uff12\n", "", ["full-width"]),
        ("a,b\n1,no\n", "", ["labels= can"]),
        ("a,b\n1,no\n2,maybe\n", "labels=no,yes", ['"maybe"', "nor in labels="]),
        ("a\n$1\n€2\n", "", ["row 3", "another currency"]),
        ("a\n-1.5\n(0.2)\n", "", ["row 3", "minus signs and parentheses"]),
        ("a\n\u22121.5\n(0.2)\n", "", ["row 3", "minus signs and parentheses"]),
        ("a\n(0.2)\n$-1.5\n", "", ["row 3", "minus signs and parentheses"]),
        ("x y\n1 100%\n2 200%\n", "", ["delimiter=space"]),
        ("$1 500\n$2 600\n", "", ["delimiter=space"]),
        ("a\n1\n$5%\n", "", ["row 3", "not a number"]),
        ("a\n1\n-(5)\n", "", ["row 3", "not a number"]),
        ("a\n1\n$\n", "", ["row 3", "not a number"]),
        ("a,b\n1,2\n3,5 kg\n", "", ["a unit"]),
        ("a,b\n2024-01-31,2\n", "", ["a date"]),
        ("a,b\n1,2\n3,<0.01\n", "", ["a bound"]),
        ("a,b\n1,2\n3,####\n", "", ["too narrow"]),
        ("# a,1\nb,x\n", "skip=0", ["row 1, column 0"]),
        ("a,b\n1,2\n3,\n", "", ["row 3", "missing=nan"]),
        ("a,b\n1,2\n", "header=false", ["row 1, column 0"]),
        ("1,x\n3,4\n", "", ["row 1", "header=true"]),
        ("0,1,2\n0.5,0.1,0.7\n", "", ["header=true"]),
        ("k,2019,2020\np,1,2\n", "columns=1,2", ["header=true"]),
        ("1,2\n3,4,5\n6,7,8\n", "", ["row 2 has 3 cells", "row 1 has 2"]),
        ("1,2,3\n4444\n", "missing=nan", ["row 2 has 1 cell"]),
        ("a,b\n1,2,3\n", "", ["row 2 has 3 cells"]),
        ('a,b\n1,2\n3,"x\n4,5\n', "column=a", ["row 3", "never closed"]),
        ("Wert\n1,5\n2,5\n", "", ["decimal=comma", "delimiter=comma"]),
        ("1,5\n2\n", "", ["decimal=comma"]),
        ("1 500\n2 600\n", "", ["delimiter=space"]),
        ("a;b\n1.234;5\n", "", ['row 2, column "a"', "decimal="]),
        ('a,b\n"1,234",5\n', "", ['row 2, column "a"', "decimal="]),
        ("1,5;2.5\n", "", ["column 1", "decimal=comma"]),
        ("1,2".encode("utf-16-le"), "", ["UTF-16"]),
    ],
)
def test_a_bad_or_ambiguous_file_is_explained(api, text, query, words):
    upload(api, text, query).fails(400, "bad_file", *words)


CURL = {"User-Agent": "curl/8.5.0", "Content-Type": "application/x-www-form-urlencoded"}


def test_a_file_that_lost_its_line_ends_is_refused(api):
    for text, query in [
        ("1,2\n3,4\n", ""),
        ("1\n2\n", ""),
        ("1.5,2.5\n3.5,4.5\n", ""),
        ("1,2,\n3,4,\n", ""),
        (" 1 2\n 3 4\n", ""),
        ("1,2\n,4\n", "missing=nan"),
        ("1,2,a\n3,4,b\n", "columns=0,1"),
        ("a,b\n1,2\n", ""),
        ("a,b\n1,2\n", "header=true"),
        ("a,b\n1,2\n", "column=b"),
    ]:
        path = f"/v1/tensors/x?format=csv&{query}"
        api.put(path, text, CURL).ok()
        reply = api.put(path, text.replace("\n", ""), CURL)
        assert reply.status == 400 and b"--data-binary" in reply.body, text
    api.put("/v1/tensors/x", "t [s],b1,2", CURL).fails(400, "bad_json", "csv", "--data-binary")
    api.post("/v1/tensors", "a,b\n1,2\n", CURL).fails(400, "bad_json", "PUT it")


def test_one_row_can_be_meant(api):
    path = "/v1/tensors/x?format=csv"
    api.put(path, "1,23,4", CURL).fails(400, "bad_file", "shape=1,3")
    for query, text, headers in [
        ("&shape=1,3", "1,23,4", CURL),
        ("", "1,23,4\n", CURL),
        ("", "1,23,4", {"User-Agent": "curl/8.5.0"}),
        ("", "1,23,4", CSV),
        ("", "10,2,30", CURL),
        ("", "1.5,22", CURL),
    ]:
        api.put(path + query, text, headers).ok()
        assert_stored(api, [[float(cell) for cell in text.split(",")]])


def test_a_program_that_lost_its_line_ends_is_refused(api):
    for text in "a = x\nb = a\n", "a = x # first\nb = a\n", "# mine\nx + 1\n":
        api.put("/v1/graphs/g", text, CURL).ok()
        reply = api.put("/v1/graphs/g", text.replace("\n", ""), CURL)
        reply.fails(400, "syntax_error", "--data-binary")
    for text in "a = x # a note", '{"program": "x # a = 1"}', "`#` = 1":
        api.put("/v1/graphs/g", text, CURL).ok()
    assert b"curl" not in api.put("/v1/graphs/g", "a = x; b = +", CURL).body


def test_bad_options_are_explained(api):
    for query, words in [
        ("column=wieght", 'did you mean "weight"'),
        ("columns=0,3", "0 to 2"),
        ("column=a", "two columns"),
        ("columns=weight,0", "twice"),
        ("column=0&columns=1", "not both"),
        ("columns=1:4", "0 to 2"),
        ("columns=1,0:", "twice"),
        ("column=0:2", "no column"),
        ("labels=a,b,a", 'unlike "a"'),
        ("labels=a,1", 'unlike "1"'),
        ("skip=-1", "skip must"),
        ("delimiter=x", "semicolon"),
        ("missing=0", "nan"),
        ("format=json&column=a", "format=csv"),
    ]:
        upload(api, "weight,a,a\n1,2,3\n", query).fails(400, "bad_request", words)
    upload(api, "a,b\n1,z\n", "labels=x,y,z&dtype=bool").fails(400, "bad_tensor", "label")
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    api.put("/v1/tensors/x", "--x", form).fails(415, "unsupported_media_type", "-T FILE")
    upload(api, "a\n300\n", "dtype=uint8").fails(400, "bad_tensor", "row 2", "uint8")
    upload(api, "a\nNA\n1\n", "dtype=int32&missing=nan").fails(400, "bad_tensor", "int32")


def test_the_reply_says_what_was_read(api):
    reply = upload(api, "Title\n\n,a,b\n,kg,m\np,1,2\nq,3,4\nTotal,4,6\n").ok().json()
    assert (reply["shape"], reply["columns"]) == ([2, 2], ["a", "b"])
    assert reply["skipped"] == [
        {"row": 1, "why": "title"},
        {"row": 4, "why": "second header"},
        {"column": 0, "why": "index"},
        {"row": 7, "why": "total"},
    ]
    assert upload(api, "1,2,\n3,4,\n").json()["skipped"] == [{"column": 2, "why": "empty"}]
    assert upload(api, "1,2\n,\n3,4\n,\nby us\n").json()["skipped"] == [
        {"rows": 1, "why": "empty"},
        {"row": 5, "why": "footer"},
    ]
    body, headers = gzip.compress(b"u;v\n8;9\n"), {"Content-Encoding": "gzip"}
    reply = api.patch("/v1/tensors/x?slice=1:&format=csv", body, headers).ok().json()
    assert reply["columns"] == ["u", "v"]
    assert_stored(api, [[1, 2], [8, 9]])


@pytest.mark.parametrize("dtype", SAFETENSORS_DTYPES.values())
def test_written_csv_reads_back_exactly(api, rng, dtype):
    array = np.frombuffer(rng.bytes(6000 * np.dtype(dtype).itemsize), dtype).reshape(-1, 6)
    array = rng.random(array.shape) < 0.5 if dtype == "bool" else array
    api.store("x", array)
    reply = api.get("/v1/tensors/x", {"Accept": "text/csv"}).ok()
    assert reply.headers["Content-Type"] == "text/csv"
    number = float if array.dtype.kind == "f" else int
    rows = [list(map(number, row)) for row in csv.reader(io.StringIO(reply.body.decode()))]
    np.testing.assert_array_equal(np.array(rows, dtype), array)
    upload(api, reply.body, f"dtype={dtype}").ok()
    np.testing.assert_array_equal(api.load("x"), array, strict=True)


def test_ranks_up_to_two_are_written(api):
    for value, want in [(0.1, b"0.1\n"), ([2, "-Inf"], b"2.0\n-Infinity\n"), ([[]], b"")]:
        api.put("/v1/tensors/x", value).ok()
        assert api.get("/v1/tensors/x?format=csv").ok().body == want
    assert api.post("/v1/ops/neg?format=csv", {"inputs": [[[1, 2]]]}).body == b"-1.0,-2.0\n"
    api.post("/v1/ops/neg?format=csv", {"inputs": [[[[1]]]]}).fails(406, "not_acceptable")


def test_numpy_savetxt_is_read(api, rng):
    for shape, options in itertools.product([(5, 3), (2, 40000)], [{}, {"delimiter": ","}]):
        array, file = rng.normal(size=shape), io.BytesIO()
        np.savetxt(file, array, **options)
        upload(api, file.getvalue()).ok()
        assert_stored(api, array)


def test_all_of_windows_1252_is_read(api):
    name = bytes(range(0x80, 0xA0)).decode("cp1252", "ignore")
    body = f"Preis €;{name}\r\n1\u2019234.5;2\r\n".encode("cp1252")
    assert upload(api, body).ok().json()["columns"] == ["Preis €", name]
    upload(api, body, "column=Preis%20%E2%82%AC").ok()
    assert_stored(api, [1234.5])


def test_a_long_cell_is_quoted_in_whole_characters(api):
    body = f"a,b\n1,2\n3,x{'é' * 99}\n".encode()
    upload(api, body).fails(400, "bad_file", f'"x{"é" * 30}" is not a number')
