"""These tests cover what is read of a compiled kernel: which code a GPU would use, its resources and its counts."""

import subprocess
from pathlib import Path

import pytest

from sweeper.gpu import sass
from sweeper.gpu.resources import Resources, for_arch, from_build_log

PACKED = """
__global__ void packed(float2* a) {
    a[0] = __ffma2_rn(a[1], a[2], a[3]);
    a[4] = __fadd2_rn(a[5], a[6]);
    a[7] = __fmul2_rn(a[8], a[9]);
}
int main() {}
"""


def test_ptxas_lines_give_spills_and_skip_device_functions():
    log = """
ptxas info    : Compiling entry function '_Z1kPf' for 'sm_80'
ptxas info    : Function properties for _Z1kPf
    96 bytes stack frame, 40 bytes spill stores, 44 bytes spill loads
ptxas info    : Function properties for _Z6helperv
    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
ptxas info    : Used 24 registers, used 1 barriers, 4096 bytes smem, 360 bytes cmem[0]
"""
    assert from_build_log(log, "") == [Resources("_Z1kPf", "sm_80", registers=24, shared=4096, stack=96, spills=84)]


def kinds_of(opcode):
    """Return the kinds of instruction that one opcode is counted as."""
    counts = sass.counts_in(f"code for sm_100\nFunction : k\n/*0000*/  @!P0 {opcode} R0, R1 ;\n")["k", "sm_100"]
    others = ("sass_instructions", "sass_load_bytes", "code")
    return [name for name, count in counts.items() if name not in others and count]


# The opcodes are those that Nsight Compute 2026.1 describes on its source page.
@pytest.mark.parametrize(
    ("kinds", "opcodes"),
    [
        (["sass_fp32"], "FADD FMUL.FTZ FFMA32I FADD2 FMUL2 FFMA2.FTZ FHADD FHFMA UFADD UFMUL UFFMA UFHFMA MUFU.RCP"),
        (["sass_fp64"], "DADD DMUL DFMA.RM DSETP.GT.AND"),
        (["sass_tensor"], "HMMA.16816.F32 DMMA IMMA BMMA QMMA OMMA HGMMA IGMMA QGMMA BGMMA UTCHMMA UTCOMMA"),
        (["sass_global"], "LDG.E LDGSTS.E.128 LDGMC STG.E ATOMG RED.E REDG.E USTGR UREDGR UTMALDG.2D UBLKCP.S.G"),
        (["sass_shared"], "LDS.64 LDSM.16.M88 STS STSM ATOMS.ADD STAS REDAS"),
        (["sass_local"], "LDL.LU STL.64"),
        ([], "LDGDEPBAR REDUX.SUM HFMA2.MMA MUFU.RCP64H MUFU.TANH.F16 MUFU.EX2.F16_V2 LDTM LDC UTMACCTL UBLKCP.S.S"),
    ],
)
def test_an_instruction_is_counted_by_its_whole_opcode(kinds, opcodes):
    assert {opcode: kinds_of(opcode) for opcode in opcodes.split()} == dict.fromkeys(opcodes.split(), kinds)


@pytest.mark.parametrize(
    ("built", "gpu", "used"),
    [
        ("sm_80 sm_90a", "sm_90", "sm_90a"),
        ("sm_80 sm_90a", "sm_100", "sm_80"),
        ("sm_100f sm_100a", "sm_103", "sm_100f"),
        ("sm_100a sm_100f", "sm_100", "sm_100a"),
        ("sm_100f sm_100a", "sm_100f", "sm_100f"),
        ("sm_90 sm_100f", "sm_120", "sm_90"),
        ("sm_90a sm_100a", "sm_80", "sm_90a"),
    ],
)
def test_code_for_one_architecture_or_family_is_not_taken_for_another(built, gpu, used):
    kernels = [Resources("k", arch, registers=8, shared=0, stack=0) for arch in built.split()]
    assert [kernel.arch for kernel in for_arch(kernels, gpu)] == [used]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arch", "options", "instructions"),
    [("sm_100f", "", 3), ("sm_100f", "-rdc=true", 3), ("sm_103a", "", 3), ("sm_120f", "", 6)],
)
def test_a_suffixed_architecture_keeps_its_counts_and_packed_ones_are_fp32(cli, real, arch, options, instructions):
    real("nvdisasm")
    Path("k.cu").write_text(PACKED)
    build = f"build={real('nvcc')} -gencode arch=compute_{arch[3:]},code={arch} {options} k.cu -o {{binary}}"
    (row,) = cli("run", build, f"arch={arch}", "passes=[static]", "--format", "json", "--", "{binary}").json()
    assert row["sass_fp32"] == instructions  # sm_120 has no packed instructions, and takes two for each


@pytest.mark.slow
def test_code_for_a_family_is_built_for_each_of_its_members(cli, real):
    Path("k.cu").write_text(PACKED)
    subprocess.run([real("nvcc"), "-arch=sm_100f", "k.cu", "-o", "k"], check=True)
    (row,) = cli("run", "arch=sm_103", "passes=[static]", "--format", "json", "--", "./k").json()
    assert row["registers"]
    assert "compiled_for" not in row
