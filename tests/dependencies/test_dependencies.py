"""With no `inputs`, an edit to whatever a program reads is measured afresh, and nothing else is."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import sweeper
from sweeper.dependencies import watcher
from sweeper.dependencies.trace import Access, Trace, accesses_in
from sweeper.dependencies.tracer_library import NoTracer, tracer_library

PRINTS_LIBRARY = '#include <stdio.h>\nint value(void);\nint main() { printf("v=%d", value()); }'
OPENS_LIBRARY = """#include <dlfcn.h>
#include <stdio.h>
int main() { printf("v=%d", ((int (*)(void))dlsym(dlopen("libv.so", RTLD_NOW), "value"))()); }"""
READS_FILE = """#include <stdio.h>
int main(int count, char** words) {
    int v;
    fscanf(fopen(count > 1 ? words[1] : "data", "r"), "%d", &v);
    printf("v=%d", v);
}"""
READS_STREAM = """#include <fstream>
#include <iostream>
int main() { int v; std::ifstream("data") >> v; std::cout << "v=" << v; }"""
MAPS_FILE = """#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
int main() { printf("v=%c", *(char*)mmap(0, 1, PROT_READ, MAP_PRIVATE, openat(open(".", 0), "data", 0), 0)); }"""
READS_VARIABLE = '#include <stdio.h>\n#include <stdlib.h>\nint main() { printf("v=%s", getenv("MY_TILE")); }'


@pytest.fixture
def compile_c(real):
    """Return a function that compiles source text to a file."""

    def build(source, output, *options, language="c"):
        compiler = real("c++") if language == "c++" else "cc"
        command = [compiler, "-w", "-x", language, "-", "-x", "none", "-o", output, *options]
        subprocess.run(command, input=source, text=True, check=True)

    return build


@pytest.fixture
def measure(cli):
    """Return a function that runs a campaign, and gives the value that it shows and whether it launched anything."""

    def run(*words):
        outcome = cli("run", r"capture.v=v=(\d+)", "--format", "json", "--out", "o", *words)
        (row,) = outcome.json()
        return row["v"], "Made " in outcome.err

    return run


@pytest.fixture
def follows(measure):
    """Return a check that a run shows each value which `set_value` has set up, and launches only after a change."""

    def check(set_value, *words, sees_reads=True):
        set_value(1)
        assert measure(*words) == (1, True)
        if sees_reads:
            Path("notes.txt").write_text("an unrelated edit")
        assert measure(*words) == (1, False)
        set_value(2)
        assert measure(*words) == (2, True)

    return check


def writes(name, text="{}"):
    """Return a function that writes an executable file, with a value in place of the {} in its text."""

    def write(value):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text.replace("{}", str(value)))
        Path(name).chmod(0o755)

    return write


@pytest.mark.parametrize("linked", [True, False])
def test_a_shared_library_counts_whether_linked_or_opened(follows, measure, compile_c, linked):
    def build_library(value):
        compile_c(f"int value(void) {{ return {value}; }}", "lib/libv.so", "-shared", "-fPIC")

    Path("lib").mkdir()
    build_library(0)
    options = ["-Llib", "-lv"] if linked else ["-ldl"]
    compile_c(PRINTS_LIBRARY if linked else OPENS_LIBRARY, "app", "-Wl,-rpath,$ORIGIN/lib", *options)
    follows(build_library, "--", "./app")
    build_library(1)
    assert measure("--", "./app") == (1, False)


@pytest.mark.parametrize(("n", "expected"), [(1, [7, 1]), (2, [1, 7])])
def test_a_library_that_appears_on_the_search_path_of_one_point_counts(cli, compile_c, n, expected):
    def build_library(folder, value):
        Path(folder).mkdir()
        compile_c(f"int value(void) {{ return {value}; }}", f"{folder}/libv.so", "-shared", "-fPIC")

    build_library("lib", 1)
    compile_c(PRINTS_LIBRARY, "app", "-Llib", "-lv")
    Path("c.yaml").write_text(
        "command: ./app\nparams: {n: [1, 2]}\ncapture: {v: 'v=(.)'}\nenv: {LD_LIBRARY_PATH: 'first{n}:lib'}"
    )
    cli("run", "c.yaml", "--out", "o")
    build_library(f"first{n}", 7)
    cli("run", "c.yaml", "--out", "o")
    assert sweeper.table("o")["v"].tolist() == expected


@pytest.mark.parametrize(
    ("source", "language", "words"),
    [(READS_FILE, "c", ["data"]), (READS_FILE, "c", []), (READS_STREAM, "c++", []), (MAPS_FILE, "c", [])],
    ids=["on the command line", "fopen", "ifstream", "openat and mmap"],
)
def test_a_data_file_counts_however_it_is_read(follows, compile_c, source, language, words):
    compile_c(source, "app", language=language)
    follows(writes("data"), "--", "./app", *words)


@pytest.mark.parametrize(
    ("script", "file", "text"),
    [
        (". ./settings; echo v=$V", "settings", "V={}"),
        ("echo v=$(cat settings)", "settings", "{}"),
        ("cd parts; echo v=$(cat *.part)", "parts/a.part", "{}"),
        ("exec env -i /bin/sh ./inner", "inner", "echo v={}"),
        ("ln -sf settings link; echo v=$(cat link)", "settings", "{}"),
    ],
    ids=["sourced", "by a child", "by a glob in another folder", "with no environment", "through a link"],
)
def test_a_file_that_a_script_reads_counts(follows, program, script, file, text):
    follows(writes(file, text), "--", program(script))


@pytest.mark.parametrize("words", [["--", sys.executable, "main.py"], ["function=main.py:main"]])
def test_a_module_that_a_script_or_a_function_imports_counts(follows, words):
    Path("main.py").write_text(
        "def main():\n    from kernels import tile\n    print(f'v={tile.V}')\nif __name__ == '__main__':\n    main()"
    )

    follows(writes("kernels/tile.py", "V = {}"), *words)


@pytest.mark.parametrize("wrapper", ["taskset -c 0", "timeout 60", "nice env", "mpirun -n 1 --oversubscribe"])
def test_a_program_behind_another_counts(follows, compile_c, real, monkeypatch, wrapper):
    if wrapper.startswith("mpirun"):
        real("mpirun")
        monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
        monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")

    def build(value):
        compile_c(f'#include <stdio.h>\nint main() {{ puts("v={value}"); }}', "app")

    follows(build, "--", *wrapper.split(), "./app")


def test_a_file_that_appears_counts(measure, program):
    app = program("[ -e override ] && echo v=2 || echo v=1")
    assert measure("--", app) == (1, True)
    Path("override").touch()
    assert measure("--", app) == (2, True)


def test_another_program_earlier_on_path_counts(follows, program, here, monkeypatch):
    def install(value):
        writes(f"bin{value}/tool", "#!/bin/sh\necho v={}")(value)
        monkeypatch.setenv("PATH", f"{here}/bin{value}:{os.environ['PATH']}")

    follows(install, "--", program("tool"))


@pytest.mark.parametrize("words", ["command: tool", "command: env tool", "command: 'true'\nprefix: tool"])
def test_a_program_that_appears_on_the_path_of_one_point_counts(cli, here, monkeypatch, words):
    script = '#!/bin/sh\necho v={}\nexec "$@"'
    writes("bin/tool", script)(1)
    monkeypatch.setenv("PATH", f"{here}/bin:{os.environ['PATH']}")
    Path("c.yaml").write_text(
        words + "\nparams: {n: [1, 2]}\ncapture: {v: 'v=(.)'}\nenv: {PATH: 'first{n}:${oc.env:PATH}'}"
    )
    cli("run", "c.yaml", "--out", "o")
    writes("first2/tool", script)(7)
    assert "Made 1 launch." in cli("run", "c.yaml", "--out", "o").err
    assert sweeper.table("o")["v"].tolist() == [1, 7]


@pytest.mark.parametrize(("cwd", "expected"), [("", [7, 7]), ("cwd: 'work{n}'", [8, 9])])
def test_a_relative_folder_on_path_starts_where_the_program_runs(cli, here, monkeypatch, cwd, expected):
    script = "#!/bin/sh\necho v={}"
    for folder, value in {".": 1, "project": 7, "project/work1": 8, "project/work2": 9}.items():
        Path(folder).mkdir(exist_ok=True)
        writes(f"{folder}/bin/tool", script)(value)
    Path("project/c.yaml").write_text(
        "command: tool {n}\nparams: {n: [1, 2]}\ncapture: {v: 'v=(.)'}\nenv: {PATH: 'bin:${oc.env:PATH}'}\n" + cwd
    )
    cli("run", "project/c.yaml", "--out", "o")
    assert sweeper.table("o")["v"].tolist() == expected
    monkeypatch.chdir("project")
    assert "Nothing was left to launch" in cli("run", "c.yaml", "--out", here / "o").err


def test_a_program_that_is_not_on_the_path_of_one_point_is_refused(cli, here, monkeypatch):
    writes("version1/tool", "#!/bin/sh\necho v={}")(1)
    monkeypatch.setenv("PATH", f"{here}/version1:{os.environ['PATH']}")
    Path("c.yaml").write_text("command: tool\nparams: {n: [1, 2]}\nenv: {PATH: 'version{n}'}")
    assert "'tool' is not on the PATH that env gives for n=2" in cli("run", "c.yaml", "--out", "o", code=2).err


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "NCCL_ALGO", "CUDA_LAUNCH_BLOCKING", "MY_TILE"])
def test_a_variable_that_steers_a_library_or_that_the_program_asks_for_counts(follows, compile_c, monkeypatch, name):
    compile_c(READS_VARIABLE.replace("MY_TILE", name), "app")
    follows(lambda value: monkeypatch.setenv(name, str(value)), "--", "./app")


def test_a_source_behind_a_build_script_counts_even_under_a_new_label(follows, measure):
    Path("build.sh").write_text('cc main.c -o "$1"')
    Path("main.c").write_text('#include <stdio.h>\n#include "v.h"\nint main() { printf("v=%d", V); }')
    words = ("build=sh build.sh {binary}", "--", "{binary}")
    follows(writes("v.h", "#define V {}"), *words)
    writes("v.h", "#define V {}")(3)
    assert measure("label=night2", *words) == (3, True)


def test_cflags_count_for_a_build(follows, real, monkeypatch):
    real("make")
    writes("src/app.c", '#include <stdio.h>\nint main() { printf("v=%d", V); }')(0)
    words = ("build={copy:src,run:'make app',output:app}", "--", "{binary}")
    follows(lambda value: monkeypatch.setenv("CFLAGS", f"-DV={value}"), *words)


def test_a_container_image_counts(follows, program, here, monkeypatch, tmp_path):
    image = tmp_path / "image"  # a daemon reads this, and no process of the launch
    writes("bin/docker", f'#!/bin/sh\n[ "$1" = run ] && printf v=\ncat "{image}"')(0)
    monkeypatch.setenv("PATH", f"{here}/bin:{os.environ['PATH']}")
    follows(writes(image), "--", "docker", "run", "--rm", "bench:latest", sees_reads=False)


def test_a_static_program_depends_on_the_whole_folder(follows, cli, compile_c):
    compile_c(READS_FILE, "app", "-static")
    follows(writes("data"), "--", "./app", sees_reads=False)
    Path("notes.txt").write_text("it may have read this")
    messages = cli("run", "--out", "o", "--", "./app").err
    assert "Measuring 1 point again: notes.txt is new" in messages
    assert "linked statically" in messages


def test_where_nothing_can_be_observed_the_changed_files_are_named(follows, cli, program, monkeypatch):
    def no_tracer():
        raise NoTracer("there is no C compiler")

    monkeypatch.setattr(watcher, "tracer_library", no_tracer)
    app = program("echo v=$(cat settings); date > log.txt")
    follows(writes("settings"), "--", app, sees_reads=False)
    Path("settings").write_text("3")
    assert "settings has changed" in cli("run", "--out", "o", "--", app).err


def test_a_program_with_a_sanitizer_runs_and_is_observed(follows, compile_c):
    compile_c(READS_FILE, "app", "-fsanitize=address")
    follows(writes("data"), "env.ASAN_OPTIONS=detect_leaks=0", "--", "./app")


def test_what_a_program_writes_is_no_input(cli, program, launches):
    app = program("cat cache log; date +%N > cache; date +%N >> log; t=$(mktemp); cat $t; mv $t out$1; ls")
    cli("run", "params.n=1,2", "repeats=2", "--", app, "{n}")
    assert len(launches()) == 4
    cli("run", "params.n=1,2", "repeats=2", "--", app, "{n}")
    assert launches() == []


def test_only_the_points_that_read_a_file_are_measured_again_and_the_run_says_why(cli, program, launches):
    words = ("run", "params.n=1,2,3", "--", program("cat data$1"), "{n}")
    for n in (1, 2, 3):
        Path(f"data{n}").write_text("a")
    cli(*words)
    launches()
    Path("data2").write_text("b")
    os.utime("data3")
    messages = cli(*words).err
    assert launches() == ["2"]
    assert "Reused the results of 2 points (2 launches), from 20" in messages
    assert "Measuring 1 point again: data2 has changed." in messages


def test_a_file_that_is_edited_during_a_run_never_gives_a_mixed_table(cli, program):
    Path("data").write_text("1")
    editor = subprocess.Popen("while [ ! -s waiting ]; do sleep 0.05; done; echo 2 > data; touch edited", shell=True)
    app = program("echo v=$(cat data); [ -e first ] && echo > waiting && until [ -e edited ]; do :; done; touch first")
    words = ("params.n=1,2,3", "capture.v=v=(.)", "ignore=edited", "--", app, "{n}")
    cli("run", *words, code=1)
    assert editor.wait() == 0
    assert sweeper.table("outputs/app")["v"].tolist() == [1]
    cli("run", *words)
    assert sweeper.table("outputs/app")["v"].tolist() == [2, 2, 2]


def test_a_copy_of_the_project_with_another_file_is_measured_afresh(measure, program, here, monkeypatch):
    app = program("echo v=$(cat settings)")
    Path("settings").write_text("1")
    measure("--", app)
    monkeypatch.chdir(shutil.copytree(here, here.parent / "copy"))
    assert measure("--", app) == (1, False)
    Path("settings").write_text("2")
    assert measure("--", app) == (2, True)


def test_fresh_measures_again_and_never_mixes_in_the_earlier_repeats(cli, program):
    words = ("capture.v=v=(.)", "ignore=noise", "--format", "json", "--", program("echo v=$(cat noise)"))
    Path("noise").write_text("1")
    cli("run", "repeats=3", *words)
    Path("noise").write_text("5")
    assert [(row["v"], row["repeats"]) for row in cli("run", "--fresh", "repeats=2", *words).json()] == [(5, 2)]
    assert [(row["v"], row["repeats"]) for row in cli("run", "repeats=3", *words).json()] == [(5, 3)]


def test_under_the_real_nsys_the_program_is_observed_and_the_profiler_is_not(real, program, tmp_path):
    Path("settings").write_text("1")
    app = str(Path(program("cat settings")).absolute())
    trace = Trace(tracer_library())
    environment = {**os.environ, **trace.variables(os.environ, real("nsys"), app)}
    command = [real("nsys"), "profile", "--trace=cuda", "-o", tmp_path / "report", app]
    subprocess.run(command, env=environment, capture_output=True, check=True)
    accesses = accesses_in(trace.records())
    trace.close()
    assert str(Path("settings").absolute()) in accesses[Access.READ]
    assert {Path(path).name for path in accesses[Access.STARTED]} == {"app", "cat", "dirname"}


@pytest.mark.parametrize("profiler", ["nsys", "none"])
@pytest.mark.slow
def test_an_unchanged_campaign_with_the_real_tools_builds_and_launches_nothing(cli, real, profiler):
    real("nvcc")
    real("nsys")
    Path("k.cu").write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }")
    words = ("run", f"profiler={profiler}", "build=nvcc k.cu -o {binary}", "--out", "o", "--", "{binary}")
    status = 1 if profiler == "nsys" else 0  # with no GPU, nsys sees no kernel
    assert "Made 1 launch" in cli(*words, code=status).err
    builds = set(Path("o/builds").iterdir())
    with tempfile.NamedTemporaryFile():  # in the folder that nvcc lists
        assert "Nothing was left" in cli(*words, code=status).err
    assert "Made 1 launch" in cli("run", "label=new", *words[1:], code=status).err
    assert set(Path("o/builds").iterdir()) == builds


@pytest.mark.parametrize(
    "script",
    [
        "echo v=$(head -1 data); echo launched >> data",
        "touch data; echo v=$(cat data)",
        "echo v=$(cat data); cp data saved; mv saved data",
    ],
)
def test_a_file_that_the_program_also_writes_counts_once_someone_else_edits_it(follows, measure, program, script):
    app = program(script)
    follows(writes("data", "{}\n"), "--", app)
    os.utime("data")
    assert measure("--", app) == (2, False)


def test_an_edit_is_not_forgotten_when_another_point_writes_the_file(cli, program):
    words = ("capture.v=v=(.)", "--out", "o", "--", program("echo v=$(head -1 data); echo $1 >> data"), "{n}")
    Path("data").write_text("1\n")
    cli("run", "params.n=1,2", *words)
    Path("data").write_text("7\n")
    cli("run", "params.n=2", *words)
    cli("run", "params.n=1,2", *words)
    assert sweeper.table("o")["v"].tolist() == [7, 7]


def test_a_source_that_its_build_patches_in_place_counts(cli):
    Path("build.sh").write_text('sed -i "s/^#define T.*/#define T $2/" p.c; sleep 0.2; cc p.c -o "$1"')
    words = ("params.t=1,2", "build=sh build.sh {binary} {t}", "capture.v=v=(.*)", "--out", "o", "--", "{binary}")
    for base in (10, 20):
        Path("p.c").write_text(f'#define T 0\n#include <stdio.h>\nint main() {{ printf("v=%d", {base} + T); }}')
        cli("run", *words)
        assert sweeper.table("o")["v"].tolist() == [base + 1, base + 2]
        assert "Nothing was left" in cli("run", *words).err


@pytest.mark.parametrize(
    "words",
    [
        ["cwd=current", "--", "sh", "-c", "echo v=$(cat data)"],
        ["--", "sh", "-c", "cd current; echo v=$(cat data)"],
        ["--", sys.executable, "current/main.py"],
    ],
)
def test_a_link_to_a_folder_that_is_turned_elsewhere_counts(follows, words):
    def install(value):
        writes(f"v{value}/data")(value)
        writes(f"v{value}/tile.py", "V = {}")(value)
        writes(f"v{value}/main.py", "import tile; print('v=%d' % tile.V)")(value)
        Path("current").unlink(missing_ok=True)
        Path("current").symlink_to(f"v{value}")

    follows(install, *words)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("size", ["sh", "-c", "echo v=$size"]),
        ("KEY_BITS", ["sh", "-c", "echo v=$KEY_BITS"]),
        ("SIZE", ["awk", 'BEGIN { print "v=" ENVIRON["SIZE"] }']),
        ("SIZE", [sys.executable, "-c", "from os import environ as e; get = e.get; print('v=' + get('SIZE'))"]),
    ],
)
def test_a_variable_that_a_script_reads_counts(follows, monkeypatch, name, words):
    follows(lambda value: monkeypatch.setenv(name, str(value)), "--", *words)


def test_a_tree_that_the_c_library_walks_counts(follows, compile_c):
    source = """#include <ftw.h>
#include <stdio.h>
int files;
int count(const char* path, const struct stat* status, int kind) { files += kind == FTW_F; return 0; }
int main() { ftw("tree", count, 8); printf("v=%d", files); }"""
    compile_c(source, "app")
    Path("tree").mkdir()
    follows(lambda value: writes(f"tree/deep/{value}")(value), "--", "./app")


def test_a_module_that_is_edited_within_the_second_counts(follows, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)

    def write_module(value):
        writes("tile.py", "V = {}")(value)
        os.utime("tile.py", (1, 1))

    follows(write_module, "--", sys.executable, "-c", "import tile; print('v=%d' % tile.V)")


@pytest.mark.parametrize(
    "script",
    [
        "t=$(mktemp -d -p .); echo 1 > $t/f; rm -rf out; mv $t out; echo v=$(cat out/f)",
        "sleep 0.3 > /dev/null 2>&1 & echo v=1",
        "ulimit -v 150000; echo v=$(echo 1 | cat)",
    ],
    ids=["renames a folder into place", "leaves a child", "limits its memory"],
)
def test_an_unrelated_edit_costs_nothing_even_to_an_awkward_program(measure, program, script):
    app = program(script)
    assert measure("--", app) == (1, True)
    Path("notes.txt").write_text("an unrelated edit")
    assert measure("--", app) == (1, False)


def test_reads_are_observed_under_a_python_that_lacks_memfd_create(cli, program, launches, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)  # as conda's does
    app = program("cat data")
    for data, notes, launch_count in (("1", "a", 1), ("1", "b", 0), ("2", "b", 1)):
        Path("data").write_text(data)
        Path("notes").write_text(notes)
        cli("run", "--", app)
        assert len(launches()) == launch_count


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_file_is_followed_although_one_of_nearly_the_same_name_was_written_first(follows, mode):
    """The tracer skips what it has just noted, by a hash. That must tell these names and their uses apart."""
    Path("bench.py").write_text(
        "import string\n"
        "for letter in string.ascii_letters.replace('B', ''):\n"
        f"    open(letter + '.dat', '{mode}').close()\n"
        "print('v=' + open('B.dat').read())\n"
    )
    follows(lambda value: Path("B.dat").write_text(str(value)), "--", sys.executable, "bench.py")
