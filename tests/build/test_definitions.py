"""`build.define` finds a macro or a constant in real sources, and changes nothing but its value."""

import subprocess

import pytest

from sweeper.build.define.editing import edited
from sweeper.errors import SweeperError

LADDER = """\
template <const int BM = 32, const int BK> void tiled(const int TM = 1);
const int THREADS = 256;
void run_small(int m) {
    const unsigned BM = 64;
    const unsigned THREADS = 64;
}
namespace big {
__global__ void __launch_bounds__(256) run_large(int m) {
    const unsigned TM = 8;
    if (m >= 128) {
        const unsigned BM = 128;
    } else {
        const unsigned BM = 32;
    }
}
}
"""
CHAIN = """\
#ifdef GROUP_0
    #define N GROUP_0
#elif defined(GROUP)
    #define N GROUP
#else
    #define N 16
#endif
"""


def with_value(source, name="N", value="7"):
    return edited(source.encode(), {name: value}, "a.cu").content.decode()


def error_of(source, name="N"):
    with pytest.raises(SweeperError) as raised:
        with_value(source, name)
    return str(raised.value)


@pytest.mark.parametrize(
    "source",
    [
        "#define N «16»",
        "  #  define\tN\t«16»  // N is 16\n",
        "#define N /* tile */ «16» /* was\n 32 */\n",
        "#define N «(1 << 20)»\n#define NN 2\n#define M N\n",
        "// #define N 1\n/* #define N 2\nconst int N = 3; */\n#define N «16»\n",
        "// a comment that goes on \\\n#define N 1\n#define N «16»\n",
        'const char* s = "const int N = 1; /*";\nconst int N = «16»;\n',
        'auto s = R"x(\n#define N 1\n)")x";\n#define N «16»\n',
        "char quote = '\"'; const int M = 1'000, N = «16»; char other = '\"';",
        "#if 0\ndon't\n#define N 1\n#endif\n#define N «16»\n",
        "#if 0\nconst int N = 1;\n#else\nconst int N = «16»;\n#endif\n",
        "#ifndef A_H\n#define A_H\n#define N «16»\n#endif\n",
        "static constexpr std::size_t N = «4 * 1024»;  // N = 3;\n",
        "int const N=«16»;",
        'static constexpr const char* N = «"a;b"»;',
        "constexpr int N{«16»};",
        "constexpr int N = «{16}»;",
        "const dim3 N(«16, 16»), grid(2);",
        "const int N[] = «{1, 2}»;",
        "const int M = 1, N = «max(2, 3)», K = 4;",
        "const int M{1}, N{«2»}, K{4};",
        "const int M = a < b, N = «a > b», K(4);",
        "constexpr int M = Max<1, N>::value, N = «pick<1, f(2), M>()»;",
        "const std::array<int, 2> N = «{1, 2}»;",
        "const int __align__(16) N = «16»;",
        "const int M = N == 3; extern const int N; const int N = «16»;",
        "struct Tile { int f() const { return N; } static const int N = «16»; };",
        "template <const int N = 4> void f(const int N = 5); const int N = «16»;",
        "void f() { run([&] { const int N = «16»; }); if constexpr (N > 2) { int N = 3; } }",
        "#ifdef A\nvoid f(int a) {\n#else\nvoid f() {\n#endif\n}\nconstexpr int N = «16»;",
        "#if A\nconst int N = «1»;\n#else\n#if B\nconst int N = «2»;\n#else\nconst int N = «3»;\n#endif\n#endif\n",
    ],
)
def test_only_what_stands_between_the_marks_is_replaced(source):
    pieces = source.replace("»", "«").split("«")
    assert with_value("".join(pieces)) == "7".join(pieces[::2])


@pytest.mark.parametrize(
    ("source", "value", "expected"),
    [
        ("#define N\nint x;", "7", "#define N 7\nint x;"),
        ("#define N (1 << 20)", "1 << 7", "#define N (1 << 7)"),
        ("#define N (1 << 20)", "(1) + (2)", "#define N ((1) + (2))"),
        ("#define N (1, 2)", "(3, 4)", "#define N (3, 4)"),
        ("#define N float", "unsigned int", "#define N unsigned int"),
        ("#define N 16", r'"a\1&\g<0>"', r'#define N "a\1&\g<0>"'),
        ("#define N 1 + \\\n 2\nint x;", "7", "#define N 7 \\\n\nint x;"),
        ("#define N \\\r\n 1 + \\\r\n 2\r\n", "7", "#define N \\\r\n 7 \\\r\n\r\n"),
        ("const int N = 1 + // one\n 2;", "7", "const int N = 7\n;"),
    ],
)
def test_a_value_is_written_as_it_is_and_every_line_keeps_its_number(source, value, expected):
    assert with_value(source, value=value) == expected


def test_line_ends_and_bytes_of_any_encoding_are_kept():
    source = b"\xef\xbb\xbf#define N 16\r\n// caf\xe9 \x85\xff\r\nconst int M = 2; // \x93M\x94\r\n"
    expected = b"\xef\xbb\xbf#define N 7\r\n// caf\xe9 \x85\xff\r\nconst int M = '\xc3\xa9'; // \x93M\x94\r\n"
    assert edited(source, {"N": "7", "M": "'é'"}, "a.cu").content == expected


@pytest.mark.parametrize("options", [[], ["-DGROUP=3"], ["-DGROUP_0=3"]])
def test_every_branch_of_a_chain_gets_the_value(real, options):
    assert preprocessed(real, with_value(CHAIN) + "N __LINE__", options) == "7 8"


@pytest.mark.parametrize("guard", ["#ifndef N", "#if !defined(N)", "#if ! defined N // a default"])
def test_a_default_under_ifndef_wins_over_the_compilers_option(real, guard):
    source = f"{guard}\n#define N 16\n#endif /* N */\nN __LINE__"
    assert preprocessed(real, with_value(source), ["-DN=3"]) == "7 4"


def test_a_line_keeps_its_number_after_a_branch_that_may_be_left_out(real):
    assert preprocessed(real, with_value("#ifdef A\n#define N 16\n#endif\nN __LINE__"), ["-DA"]) == "7 4"


def preprocessed(real, source, options):
    argv = [real("c++"), "-E", "-P", "-Werror", "-x", "c++", *options, "-"]
    return subprocess.run(argv, input=source, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize(
    ("name", "line"),
    [("TM", 9), ("run_small::BM", 4), ("BM@13", 13), ("big::run_large::TM", 9), ("::THREADS", 2)],
)
def test_a_function_or_a_line_picks_one_of_several_definitions(name, line):
    pairs = zip(LADDER.splitlines(), with_value(LADDER, name).splitlines(), strict=True)
    assert [number for number, (before, after) in enumerate(pairs, start=1) if before != after] == [line]


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (
            LADDER,
            "BM",
            "BM is ambiguous: a.cu defines it on lines 4 (in run_small), 11 (in big::run_large) and 13 "
            "(in big::run_large). Say which, as in run_small::BM.",
        ),
        (LADDER, "run_large::BM", "Say which, as in BM@11."),
        (LADDER, "THREADS", "lines 2 and 5 (in run_small). Say which, as in ::THREADS."),
        (LADDER, "BM@5", "a.cu has no BM@5. It defines BM on lines 4"),
        (LADDER, "BK", "that gives BK a value. The name is only mentioned, on line 1."),
        (LADDER, "THREAD", "Did you mean THREADS?"),
        (LADDER, "B M", "'B M' under a.cu is not a name."),
        (CHAIN, "GROUP", "only mentioned, on lines 3 and 4."),
        ("int N = 4;\n// #define N 4", "N", "only mentioned, on lines 1 and 2."),
        ("#define N 1\n#undef N\n#define N 2", "N", "defines it on lines 1 and 3"),
        ("#ifdef A\n#define N 1\n#endif\n#ifdef B\n#define N 2\n#endif", "N", "defines it on lines 2 and 5"),
        ("#define N(x) x", "N", "N, on line 1 of a.cu, is a macro that takes arguments"),
        ("const int N =\n#if A\n1\n#else\n2\n#endif\n;", "N", "has an #if within its value"),
        ("#endif\n#else\n}) const int N = (", "N", "only mentioned, on line 3."),
    ],
)
def test_a_name_that_is_absent_or_ambiguous_is_an_error_with_its_lines(source, name, message):
    assert message in error_of(source, name)


def test_two_names_for_one_definition_are_an_error():
    with pytest.raises(SweeperError, match="TM and TM@9 both mean line 9"):
        edited(LADDER.encode(), {"TM": "1", "TM@9": "2"}, "a.cu")
