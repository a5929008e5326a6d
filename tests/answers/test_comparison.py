"""Two answers are compared as NumPy would compare them, and a mismatch says where, by how much and how many."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from sweeper.answers.arrays import element_type
from sweeper.answers.comparison import difference, why_unfit_as_expected
from sweeper.answers.tally import Tolerance
from sweeper.errors import SweeperError

USUAL = Tolerance(rtol=1e-5, atol=1e-8)
EXACT = Tolerance(rtol=0, atol=0)


def of_files(found, expected, tolerance=USUAL, dtype=None):
    for name, content in (("found", found), ("expected", expected)):
        if isinstance(content, np.ndarray):
            with Path(name).open("wb") as file:
                np.save(file, content)
        else:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return difference(Path("found"), Path("expected"), tolerance, dtype)


@pytest.mark.parametrize("form", ["npy", "raw", "text"])
def test_the_count_of_mismatches_is_numpys_over_many_pieces(form):
    random = np.random.default_rng(0)
    expected = random.normal(size=150_000)
    found = expected + random.normal(scale=1e-3, size=len(expected)) * (random.random(len(expected)) < 0.1)
    is_wrong = ~np.isclose(found, expected, rtol=1e-3, atol=1e-4)
    write = {
        "npy": lambda values: values,
        "raw": lambda values: values.tobytes(),
        "text": lambda values: "\n".join(map(repr, values.tolist())),
    }[form]
    place = (lambda index: f"line {index + 1:,}, field 1") if form == "text" else "[{}]".format

    message = of_files(write(found), write(expected), Tolerance(1e-3, 1e-4), "float64" if form == "raw" else None)
    errors = np.abs(found - expected)
    assert message.startswith(f"{is_wrong.sum():,} of 150,000 values differ, first at {place(is_wrong.argmax())}, ")
    assert message.endswith(f"largest difference is {errors.max():.6g}, at {place(errors.argmax())}")


def test_the_relative_tolerance_goes_by_the_right_value():
    assert of_files("50", "100", Tolerance(rtol=0.5, atol=0)) is None
    assert of_files("100", "50", Tolerance(rtol=0.5, atol=0))


@pytest.mark.parametrize("nan", ["nan", "-nan", "NaN", "-nan(ind)", "1.#QNAN0", "(nan+nanj)", "(1e+00+nanj)", "nan-2j"])
def test_nan_in_text_is_a_mismatch_even_in_both(nan):
    assert "first at line 2, field 2" in of_files(f"1\n2 {nan}", f"1\n2 {nan}")


def test_nan_in_an_array_is_a_mismatch_and_infinity_is_not():
    values = np.array([[1, np.inf], [np.nan, 2]])
    assert of_files(values, values) == "1 of 4 values differs, first at [1, 0], which is nan and not nan"
    assert of_files("inf banana", "Infinity banana") is None


@pytest.mark.parametrize(
    "saved",
    ["x,1.5\r\ny,2\r\n", "\ufeffx;1.50\n\n\ny;2.0", "\n x\t15e-1 \n\t\n y = 0.2D+01\n\n", '"x", 1.5\r"y", 2\r'],
)
def test_text_agrees_however_it_was_saved(saved):
    assert of_files("x 1.5\ny 2\n", saved) is None


@pytest.mark.parametrize(
    ("found", "expected", "words"),
    [
        ("1 2 3\n4 5 6", "1 2\n3 4\n5 6", "6 values on 2 lines and not 6 values on 3 lines, from line 1, field 3 on"),
        ("1\n2", "1\n2\n3", "2 values on 2 lines and not 3 values on 3 lines"),
        ("", "1", "0 values on 0 lines and not 1 value on 1 line"),
        ("PASS 1", "FAIL 1", "which is PASS and not FAIL"),
        (b"\xc8\xc8", b"\xff\xff", "1 of 1 values differs"),
        ("1e99999 1e999", "7e88888 7e999", "2 of 2 values differ"),
        ("1,5", "1,05", "which is 5 and not 05"),
        ("1,,\n,2,\n", ",1,\n,,2\n", "its shape is"),
        ("1;;2;3", "1;2;;3", "first at line 1, field 2, which is <empty> and not 2"),
        ('1,"",2', "1,2", "3 values on 1 line and not 2 values"),
        ("(1+2j)", "(1-2j)", "the largest difference is 4,"),
        ("1.0-100", "1.0+100", "1 of 1 values differs"),
        ("\n\n1\n\n7", "1\n2", "first at line 5, field 1"),
        (np.zeros((2, 3)), np.zeros((3, 2)), "its shape is (2, 3) and not (3, 2)"),
        (np.zeros(3), np.zeros((1, 3)), "its shape is (3,) and not (1, 3)"),
        (np.zeros(1), "0", "one is a NumPy array and the other is not"),
        (np.array(["a"]), np.zeros(1), "which are not numbers"),
        (b"\x93NUMPY\x01", np.zeros(1), "is not a whole .npy"),
        (b"\x00\x01", "1", "needs its dtype"),
    ],
)
def test_a_mismatch_says_what_differs(found, expected, words):
    assert words in of_files(found, expected)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ("1,2,\n,,\n3,4,,\n,,", "1 2\n3 4"),
        (",1,,2\r\n,3", ";1; ;2\n;3"),
        ("(1.0000001+2j) 3", "(1+2j) 3.0000001"),
        ("0.5+100 -.25-100", "5e99 -2.5e-101"),
    ],
)
def test_empty_rows_complex_numbers_and_fortrans_long_exponents_agree_with_plainer_forms(found, expected):
    assert of_files(found, expected, Tolerance(rtol=1e-5, atol=0)) is None


def test_empty_cells_count_alike_wherever_a_block_ends():
    rows = ",1,,2,,\n" * 30_000
    for padding in range(8):
        assert of_files(" " * padding + rows, rows) is None


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ("-0,5", "0,5"),
        ("1,5;0,25;2\n", "1,5;-0,25;2\n"),
        ('"-0,5","1,5"', '"0,5","1,5"'),
        ("[-0,5, 1,5]", "[0,5, 1,5]"),
        ("-0,1234E+03", "0,1234E+03"),
        ("1,000000e+03", "1,000000e+05"),
        ("1,0e-10", "1,0e+10"),
        ("1,5e+10", "1,05e+10"),
    ],
)
def test_a_decimal_comma_hides_no_sign_and_no_exponent(found, expected):
    assert "differs" in of_files(found, expected)
    assert of_files(found, found) is None


@pytest.mark.parametrize("found", ["-0 5", "-0, 5", "-0,1.5", "-0,5,3", "1,-0,5", "-0.0,5", "1e-0,5"])
def test_a_negative_zero_that_starts_no_fraction_is_zero(found):
    assert of_files(found, found.replace("-0", "0")) is None


def test_decimal_commas_count_alike_wherever_a_block_ends():
    rows = "-0,25\n-0,25.5\n" * 10_000
    for padding in range(14):
        assert of_files(" " * padding + rows, rows.replace("-", "")).startswith("10,000 of 40,000 values differ")


def test_every_array_that_was_saved_into_one_file_is_compared():
    def saved(*arrays):
        content = io.BytesIO()
        for array in arrays:
            np.save(content, array)
        return content.getvalue()

    right = saved(np.ones(3), np.arange(3))
    assert of_files(right, right) is None
    assert of_files(saved(np.ones(3), np.zeros(3)), right).startswith("in array 2, 2 of 3 values differ")
    assert "['array 1'] and not ['array 1', 'array 2']" in of_files(saved(np.ones(3)), right)
    assert "not a whole .npy" in of_files(right + b"junk", right)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_anywhere_in_an_npz_file_is_a_mismatch(save):
    content = io.BytesIO()
    save(content, a=np.arange(5000.0))
    right = content.getvalue()
    for start in range(60, len(right) - 200, len(right) // 40):
        assert of_files(right[:start] + b"\xff" * 50 + right[start + 50 :], right)


def test_a_file_that_is_cut_off_is_a_mismatch():
    of_files(np.zeros(100), np.zeros(100))
    assert "ends before all its 100 values" in of_files(Path("found").read_bytes()[:-8], np.zeros(100))
    assert why_unfit_as_expected(Path("found"), None) == "ends before all its 100 values"
    assert "3 values and not 4" in of_files(bytes(12), bytes(16), dtype="int32")
    assert "13 bytes" in of_files(bytes(13), bytes(16), dtype="int32")


def test_the_order_and_the_type_in_which_an_array_is_stored_do_not_count():
    values = np.arange(24).reshape(2, 3, 4)
    changed = values.copy()
    changed[1, 0, 2] = 0
    for found_order, expected_order in ("CF", "FC", "FF"):
        expected = np.asarray(values, ">f4", order=expected_order)
        assert of_files(np.asarray(values, order=found_order), expected) is None
        assert "first at [1, 0, 2]" in of_files(np.asarray(changed, order=found_order), expected)
    assert of_files(values.astype("int16").tobytes(), values, dtype="int16") is None


def test_whole_numbers_are_compared_exactly():
    assert of_files(np.array([2**60 + 1]), np.array([2**60]), EXACT).endswith("is 1, at [0]")
    assert of_files(str(2**60 + 1), str(2**60), EXACT)
    assert of_files(np.array([1], "uint8"), np.array([2], "uint8"), Tolerance(rtol=0, atol=1)) is None


def test_bfloat16_is_the_upper_half_of_a_float():
    one_and_minus_two = bytes([0x80, 0x3F, 0x00, 0xC0])
    assert of_files(one_and_minus_two, np.array([1.0, -2.0]), EXACT, "bfloat16") is None


@pytest.mark.parametrize("name", ["float", "int", "flaot32", "object", "U4"])
def test_a_type_must_be_a_number_of_a_stated_size(name):
    with pytest.raises(SweeperError, match="such as float32"):
        element_type(name)


@pytest.mark.parametrize(("content", "dtype"), [("", None), (" \n", None), ("", "int8"), (np.zeros(0), None)])
def test_nothing_is_checked_against_an_empty_answer(content, dtype):
    of_files(content, content, dtype=dtype)
    assert why_unfit_as_expected(Path("expected"), dtype) == "is empty"


@pytest.mark.parametrize("dtype", ["uint16", None])
def test_a_large_answer_is_never_in_memory_whole_even_on_one_line(dtype):
    content = b"0.123456789012345 " * 700_000
    Path("answer").write_bytes(content)
    tracemalloc.start()
    try:
        assert difference(Path("answer"), Path("answer"), USUAL, dtype) is None
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < len(content) * 0.75
