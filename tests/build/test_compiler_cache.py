"""With ccache, a source whose code is the same is compiled once, and no object file is ever out of date."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import sweeper
from sweeper.build import cache
from tests.build.project import PRINTS_N, count_builds, printed_values, write_campaign, write_files
from tests.conftest import require

MAIN = '#include <stdio.h>\nint base(void);\nint main(void) { printf("v=%d\\n", base() + N); }\n'
HOST_ONLY = """\
#include <stdio.h>
int main() {
#ifndef __CUDA_ARCH__
    printf("v=%d\\n", N);
#endif
}
"""


@pytest.fixture(autouse=True)
def project(real, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # ccache finds nothing again under a path with a quote in it
    real("make")
    require(shutil.which("ccache"), "ccache")
    monkeypatch.delenv("CCACHE_DISABLE", raising=False)
    monkeypatch.setattr(cache, "_PARALLEL_BUILDS", 1)  # builds that start together cannot use each other's objects
    write_files(
        {
            "src/main.c": MAIN,
            "src/base.c": "#include <base.h>\nint base(void) { return BASE; }\n",
            "shared/second/base.h": "#define BASE 100\n",
            "src/Makefile": 'CC = $(shell which gcc)\nCFLAGS = -g -DN=$(n) -Ifirst -I"$$SECOND"\n'
            "app: main.o base.o ; $(CC) $^ -o app\n",
        }
    )
    write_campaign({"run": "make n={n}"}, env={"SECOND": str(Path("shared/second").absolute())})


def reused_objects():
    """Return how many object files ccache itself says that it has given back."""
    variables = {**os.environ, "CCACHE_DIR": "outputs/c/.build-cache/ccache"}
    printed = subprocess.run(["ccache", "--print-stats"], env=variables, capture_output=True, text=True, check=True)
    counts = dict(line.split() for line in printed.stdout.splitlines())
    return int(counts["preprocessed_cache_hit"]) + int(counts["direct_cache_hit"])


def test_a_source_that_the_parameter_does_not_change_is_compiled_once_until_fresh_is_asked_for(cli):
    assert printed_values() == [101, 102]
    assert reused_objects() == 1
    assert printed_values("params.n=3") == [101, 102, 103]
    assert reused_objects() == 2
    assert count_builds() == 3
    cli("run", "c.yaml", "--fresh")
    assert reused_objects() == 3  # only the second build's, from the first


def test_a_build_whose_object_was_reused_still_depends_on_its_headers(monkeypatch):
    monkeypatch.setenv("CCACHE_SLOPPINESS", "include_file_mtime,file_stat_matches,system_headers")
    monkeypatch.setenv("CCACHE_DEPEND", "1")
    assert printed_values() == [101, 102]
    write_files({"shared/second/base.h": "#define BASE 200\n"})
    assert printed_values("params.n=2") == [202]
    write_files({"src/first/base.h": "#define BASE 300\n"})
    assert printed_values() == [301, 302]


def test_ccache_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("CCACHE_DISABLE", "1")
    assert printed_values() == [101, 102]
    assert not Path("outputs/c/.build-cache/ccache").exists()


@pytest.mark.slow
def test_a_makefile_may_call_ccache_itself():
    write_campaign({"run": "make n={n} 'CC=ccache gcc' 'CFLAGS=-DN={n} -Ifirst'"})
    write_files({"src/first/base.h": "#define BASE 300\n"})
    assert printed_values() == [301, 302]
    assert printed_values() == [301, 302]
    assert reused_objects() == 1
    assert count_builds() == 2


def test_a_file_that_only_the_assembler_reads_is_never_out_of_date():
    source = 'asm(".include \\"value.s\\""); extern int value; int base(void) { return value; }'
    write_files(
        {
            "src/base.c": source,
            "src/Makefile": "app: ; echo '.data; .globl value; value: .long $(n)00; .text' > value.s; "
            "gcc -c base.c; gcc -DN=0 main.c base.o -o app\n",
        }
    )
    assert printed_values() == [100, 200]


def test_a_program_that_finds_a_file_from_its_own_source_still_does():
    reads = '#include <stdio.h>\nint main(void) { printf("v=%d\\n", fopen(__FILE__, "r") ? N : 0); }'
    write_files({"src/main.c": reads, "src/Makefile": 'app: ; gcc -DN=$(n) -c "$$PWD/main.c"; gcc main.o -o app\n'})
    assert printed_values() == [1, 2]


@pytest.mark.slow
def test_nvcc_reuses_a_kernel_with_its_figures_and_never_the_hosts_code_of_another_value(real):
    nvcc = f"{real('nvcc')} -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90"
    write_files(
        {
            "src/main.cu": HOST_ONLY,
            "src/kernel.cu": "__global__ void fill(float* x) { __shared__ float s[8]; s[x[1] > 0] = 1; x[0] = s[1]; }",
            "src/Makefile": f"app: ; {nvcc} -DN=$(n) -c main.cu; {nvcc} -DN=$(n) -c kernel.cu; {nvcc} *.o -o app\n",
        }
    )
    write_campaign({"run": "make n={n}"}, arch="sm_80", passes=["static", "plain"])
    sweeper.run("c.yaml")
    rows = sweeper.load("outputs/c")
    assert reused_objects() == 1
    assert rows.query("metric == 'v'").sort_values("n")["mean"].tolist() == [1, 2]
    assert rows.query("metric == 'spill_bytes'")["mean"].tolist() == [0, 0]  # only ptxas's own words tell that


@pytest.mark.slow
def test_options_that_reach_nvcc_by_a_variable_are_not_mixed_up(real):
    source = "__global__ void k(float* x) { float s[64]; for (int i = 0; i < 64; i++) s[i] = x[i * i]; __syncthreads();"
    write_files(
        {
            "src/k.cu": source + " for (int i = 0; i < 64; i++) x[i] = s[i]; } int main() {}",
            "src/Makefile": f"export NVCC_PREPEND_FLAGS = -maxrregcount=$(n)\n"
            f"app: ; {real('nvcc')} -arch=sm_80 -c k.cu; {real('nvcc')} -arch=sm_80 k.o -o app\n",
        }
    )
    write_campaign({"run": "make n={n}"}, arch="sm_80", passes=["static"], params={"n": [32, 40]}, capture={})
    assert sweeper.run("c.yaml")["registers"].tolist() == [32, 40]


@pytest.mark.slow
def test_an_option_that_a_wrapper_of_nvccs_host_compiler_adds_is_never_out_of_date(real):
    wrapper = Path("tools/g++").absolute()
    write_files(
        {
            wrapper: '#!/bin/sh\nexec g++ $(cat "${0%/*}/options") "$@"\n',
            "tools/options": "-fno-short-enums",
            "src/main.cu": "enum Small { ONE };\n" + PRINTS_N.replace("N)", "(int)sizeof(Small))"),
            "src/Makefile": f"app: ; {real('nvcc')} -ccbin {wrapper} -c main.cu; {real('nvcc')} main.o -o app\n",
        }
    )
    wrapper.chmod(0o755)
    write_campaign({}, passes=["plain"], params={"n": [1]})
    assert printed_values() == [4]
    write_files({"tools/options": "-fshort-enums"})
    assert printed_values() == [1]


def test_a_compilers_error_is_still_told(cli):
    write_files({"src/main.c": "#include <missing.h>\n" + PRINTS_N})
    assert "missing.h: No such file" in cli("run", "c.yaml", code=1).err
