"""The flags of tflower-opt."""

import subprocess
import sys

import pytest

GOOD = """func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %b = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %c = "tf.Maximum"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %c : tensor<2xf32>
}
"""
BAD = GOOD.replace('"tf.Neg"(%x) : (tensor<2xf32>)', '"tf.Neg"() : ()', 1)


def test_an_error_points_at_its_line_and_column(opt):
    status, out, err = opt(BAD)
    message, source, mark = err.splitlines()
    assert (status, out) == (1, "")
    assert message == "<stdin>:2:8: error: tf.Neg: the number of its operands must be 1, but is 0"
    assert source[mark.index("^") :].startswith('"tf.Neg"()')


def test_cases_are_apart_but_keep_their_line_numbers(opt):
    status, out, err = opt(f"{GOOD}// -----\n{BAD}// -----\n{GOOD}", "-split-input-file")
    assert status == 1 and err.startswith("<stdin>:9:8: error")
    assert [part.count("func.func") for part in out.split("// -----")] == [1, 0, 1]


@pytest.mark.parametrize(
    ("comment", "flag", "complaints"),
    [
        ("expected-error@+2 {{operands must be 1}}", "-verify-diagnostics", []),
        ("expected-error-re @+2 {{must be {{[0-9]+}}, but}}", "--verify-diagnostics", []),
        ("expected-error@+2 {{other words}}", "-verify-diagnostics", ["unexpected error", "was not given"]),
        ("expected-error@+2 {{other words}}", "-verify-diagnostics=lines", []),
        ("expected-error@below {{operands}}", "-verify-diagnostics=lines", ["unexpected error", "was not given"]),
        ("nothing is expected", "-verify-diagnostics", ["unexpected error"]),
    ],
)
def test_expected_diagnostics(opt, comment, flag, complaints):
    status, _, err = opt(f"// {comment}\n{BAD}", flag)
    assert status == bool(complaints) and err.count("<stdin>") == len(complaints)
    assert all(complaint in err for complaint in complaints)


@pytest.mark.parametrize(
    "flags", [["-cse"], ["--cse"], ["-pass-pipeline=builtin.module(func.func(canonicalize{test-convergence}, cse))"]]
)
def test_ways_to_name_a_pass(opt, flags):
    assert opt(GOOD).out.count("tf.Neg") == 2 and opt(GOOD, *flags).out.count("tf.Neg") == 1


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-nonsense", "'nonsense' is no flag and no pass"),
        ("-cse=fast", "has no option 'fast'"),
        ("-tf-shape-inference=max-iterations=many", "takes a value of type int"),
        ("-pass-pipeline=builtin.module(cse", "lacks a ')'"),
        ("-pass-pipeline=builtin.module(nonsense)", "no pass called 'nonsense'"),
    ],
)
def test_wrong_usage(opt, flag, message):
    status, _, err = opt(GOOD, flag)
    assert status == 2 and message in err


def test_dumps_and_timing_go_to_standard_error(opt):
    _, out, err = opt(
        GOOD, "-symbol-dce", "-cse", "-mlir-print-ir-before=cse", "-mlir-print-ir-after-all", "-mlir-timing"
    )
    headings = [line.split()[4:6] for line in err.splitlines() if "IR Dump" in line]
    assert headings == [["After", "symbol-dce"], ["Before", "cse"], ["After", "cse"]]
    assert err.count("tf.Neg") == 5 and " s  cse\n" in err and out == opt(GOOD, "-cse").out


def test_printing_styles(opt):
    assert '"func.return"(%2)' in opt(GOOD, "-mlir-print-op-generic").out
    assert 'loc("<stdin>":4:8)' in opt(GOOD, "-mlir-print-debuginfo").out
    constant = '%0 = "tf.Const"() {value = dense<[1, 2, 3]> : tensor<3xi8>} : () -> tensor<3xi8>'
    assert "__elided__" in opt(constant, "-mlir-elide-elementsattrs-if-larger=2").out


def test_the_output_file_appears_whole_or_not_at_all(opt, tmp_path):
    path = tmp_path / "out.mlir"
    assert opt(GOOD, "-o", str(path)) == (0, "", "")
    assert opt(BAD, "-o", str(path)).status == 1
    assert path.read_text() == opt(GOOD).out == opt("", str(path)).out
    assert opt("", str(tmp_path / "missing.mlir"))[0::2] == (
        1,
        f"error: cannot read {tmp_path}/missing.mlir: No such file or directory\n",
    )


def test_a_file_with_a_large_constant_is_rewritten_in_place(opt, tmp_path):
    type, digits = "tensor<600000xi8>", "01FE" * 300_000
    text = f'%0 = "tf.Const"() {{value = dense<"0x{digits}"> : {type}}} : () -> {type}'
    (path := tmp_path / "large.mlir").write_text(text)
    assert opt("", str(path), "-o", str(path)) == (0, "", "") and digits in path.read_text()
    path.write_text(BAD)
    assert opt("", str(path)).err == opt(BAD).err.replace("<stdin>", str(path))


def test_every_pass_is_listed_with_a_summary(opt):
    lines = opt("", "--list").out.splitlines()
    assert any(line.startswith("-canonicalize ") for line in lines) and all(line.endswith(".") for line in lines)


def test_it_loads_only_what_the_text_needs():
    program = "import sys; from tflower.cli.opt import main; main([]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], input=GOOD, text=True, capture_output=True, check=True)
    heavy = (
        "google.protobuf",
        "ml_dtypes",
        "tflower.passes.",
        "tflower.opt.passes.",
        "tflower.dialects.tfl",
        "tflower.readers",
    )
    assert "tf.Maximum" in loaded.stdout and not [name for name in loaded.stdout.split() if name.startswith(heavy)]


@pytest.mark.parametrize(
    ("flag", "message"),
    [("-tf-input-arrays=x", "needs a translation"), ("-mlir-print-ir-after=nope", "no pass called")],
)
def test_flags_that_would_do_nothing_are_refused(opt, flag, message):
    status, _, err = opt("", flag)
    assert status == 2 and message in err


def test_an_import_does_not_replace_its_model(opt, tmp_path):
    (path := tmp_path / "graph.pbtxt").write_text(graph := 'node { name: "a" op: "NoOp" }')
    status, _, err = opt("", "-graphdef-to-mlir", str(path), "-o", str(path))
    assert status and "the model itself" in err and path.read_text() == graph
