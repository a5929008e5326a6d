"""These tests read what is asked of PBS, LSF and Grid Engine. The expected words are those of their manuals."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("commands")

OTHERS = ("pbs", "lsf", "sge")
FOR_SLURM = """
command: 'true {n}'
params: {n: range(5)}
gpus: 2
executor: {name: slurm, partition: gpu, account: lab, time: 90, mem: 16G, cpus_per_task: 4, chunk: 2, max_parallel: 2}
"""
TEMPLATE = "#!/bin/bash\n{{ directives }}\n{{ setup }}\n{{ command }}\n"
BARE_TEMPLATE = "{{ array_directives }}\n{{ setup }}\n{{ command }}\n"


@pytest.fixture
def script(cli):
    return lambda *words: cli("plan", *words, "--format", "json", "--", "true", "{n}").json()["batch_script"]


@pytest.fixture
def options(script):
    return lambda *words: re.findall(r"(?m)^#(?:PBS|BSUB|SBATCH|\$) (.*)", script("params.n=1", *words))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "pbs",
            "-J 0-2|-W max_run_subjobs=2|-r y|-q gpu|-A lab|-l walltime=01:30:00"
            "|-l select=1:ncpus=4:ngpus=2:mem=16384mb",
        ),
        (
            "lsf",
            '[1-3]%2"|-q gpu|-P lab|-W 1:30|-n 4|-R "span[hosts=1]"|-R "rusage[mem=16384MB/host]"'
            '|-gpu "num=2:j_exclusive=yes"',
        ),
        ("sge", "-t 1-3|-tc 2|-S /bin/bash|-q gpu|-A lab|-l h_rt=01:30:00|-pe smp 4|-l mem_free=16384M|-l gpu=2"),
    ],
)
def test_a_campaign_for_slurm_asks_another_scheduler_for_the_same(cli, name, expected):
    Path("c.yaml").write_text(FOR_SLURM)
    script = cli("plan", "c.yaml", f"executor={name}", "--format", "json").json()["batch_script"]
    assert [option for option in expected.split("|") if f"{option}\n" not in script] == []


@pytest.mark.parametrize(
    ("time", "walltime"),
    [("5", "00:05:00"), ("5:30", "00:05:30"), ("12:00:00", "12:00:00"), ("2-1", "49:00:00"), ("1-0:30", "24:30:00")],
)
def test_a_time_means_what_it_does_to_slurm(options, time, walltime):
    assert f"-l walltime={walltime}" in options("executor=pbs", f"executor.time={time}")


def test_each_scheduler_prefers_its_own_word_for_the_queue(options):
    assert "--partition=q" in options("executor=slurm", "executor.queue=q")
    assert "--partition=p" in options("executor=slurm", "executor.queue=q", "executor.partition=p")
    assert "-q q" in options("executor=pbs", "executor.queue=q", "executor.partition=p")


@pytest.mark.parametrize(
    ("words", "expected", "unexpected"),
    [
        (["executor=pbs"], "-l select=1:ncpus=1:ngpus=1", "-J"),
        (["executor=pbs", "executor.gres=gpu:3", "executor.gpu_resource=gpus"], "-l select=1:ncpus=1:gpus=3", "ngpus"),
        (["executor=pbs", "executor.qsub.l=select=2:ngpus=4"], "-l select=2:ngpus=4", "select=1"),
        (["executor=pbs", "executor.qsub={m: ae, h: false}", "executor.time=null"], "-m ae", "-h|walltime"),
        (["executor=lsf", "executor.bsub.gpu=num=2:gmodel=A100"], "-gpu num=2:gmodel=A100", "num=1"),
        (["executor=lsf", "executor.bsub={R: ['select[a && b]', c]}"], '-R "select[a && b]"', "-n "),
        (["executor=lsf", "executor.time=0:00:20", "executor.gpus=0"], "-W 0:01", "-gpu"),
        (["executor=sge", "executor.qsub.pe=mpi 8"], "-pe mpi 8", "smp"),
        (["executor=sge", "executor.qsub.l=gpu=2"], "-l gpu=2", "gpu=1"),
    ],
)
def test_a_sites_own_words_take_the_place_of_sweepers(options, words, expected, unexpected):
    lines = options(*words)
    assert expected in lines
    assert not [line for line in lines if re.search(unexpected, line) and not line.startswith(("-N", "-o"))]


def test_what_grid_engine_counts_for_each_slot_is_divided_among_them(cli, options, commands):
    commands("qconf", "echo 'gpu gpu INT <= YES YES 0 0'; echo 'mem_free mf MEMORY <= YES YES 0 0'")
    words = ("executor=sge", "executor.cpus_per_task=2", "executor.mem=1G")
    assert {"-l gpu=2", "-l mem_free=512M"} <= set(options(*words, "gpus=4"))
    assert "for each slot" in cli("plan", *words, "--", "true", code=2).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *(([f"executor={name}", "executor.qos=high"], "executor.qos is for Slurm") for name in OTHERS),
        (["executor=pbs", "executor.sbatch.nodes=2"], "go under executor.qsub"),
        (["executor=slurm", "executor.bsub.x=true"], "go under executor.sbatch"),
        (["executor=pbs", "executor.requeues=2"], "PBS cannot honour it"),
        (["executor=lsf", "executor.gres=gpu:a100:1"], "only Slurm knows"),
        (["executor=lsf", "executor.time=1:30"], "hours and minutes to LSF"),
        (["executor=sge", "executor.time=soon"], "not a time limit"),
        (["executor=sge", "executor.mem=lots"], "not an amount of memory"),
        (["executor=sge", "executor.gpus=-1"], "not a number of GPUs"),
        (["executor=sge", "executor.qsub.t=1-9"], "sweeper sets -t itself"),
        (["executor=sge", "executor.account=a b"], "not a name"),
        (["executor=pbs", "executor.mem=1G", "executor.qsub.l=select=2"], "executor.mem cannot be combined"),
    ],
)
def test_a_key_that_cannot_be_honoured_is_refused_before_anything_is_written(cli, commands, words, message):
    commands("sbatch", "")
    assert message in cli("run", *words, "--", "true", code=2).err
    assert not Path("outputs").exists()


def test_the_advice_on_another_schedulers_key_works(options):
    Path("c.yaml").write_text("executor: {name: slurm, qos: high, sbatch: {nodes: 2}}")
    assert "-r y" in options("c.yaml", "executor=pbs", "executor.qos=null", "executor.sbatch=null")


@pytest.mark.parametrize(
    ("name", "version", "advice"),
    [
        ("pbs", "echo 'SGE 8.1.9'; exit 1", "Use executor=sge."),
        ("sge", "echo 'pbs_version = 23.06.06'", "Use executor=pbs."),
        ("pbs", "echo 'Version: 6.1.3' >&2", "cannot submit to Torque"),
    ],
)
def test_another_schedulers_qsub_is_not_given_the_script(cli, commands, name, version, advice):
    commands("qstat", version)
    commands("qsub", "touch submitted")
    assert advice in cli("run", f"executor={name}", "--", "true", code=2).err
    assert not Path("submitted").exists()


def test_a_template_may_ask_in_its_own_words_and_users_text_stays_text(script):
    own_lines = "#PBS -l cards={{ gpus }},walltime={{ walltime }}\necho ${#PATH} {{ account }}\n{{ setup }}"
    Path("t.j2").write_text(BARE_TEMPLATE.replace("{{ setup }}", own_lines), encoding="utf-8-sig")
    Path("c.yaml").write_text("executor: {name: slurm, template: t.j2, account: a b, setup: ['echo {% x %}']}")
    text = script("c.yaml", "params.n=1", "gpus=2")
    assert "#PBS -l cards=2,walltime=01:00:00\necho ${#PATH} 'a b'\n" in text
    assert "echo {% x %}\n" in text
    assert text.startswith("#!/bin/bash\n#SBATCH")
    assert "--gres" not in text


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (None, "t.j2 cannot be read"),
        (TEMPLATE + "{{ gpsu }}", "Did you mean gpus?"),
        (TEMPLATE + "{% if %}", "t.j2, line 5"),
        (TEMPLATE + "{{ 1 // 0 }}", "cannot be filled in"),
        (TEMPLATE + "{{ queue }}", "whose key is not set"),
        (TEMPLATE.replace("{{ directives }}", ""), "needs {{ directives }}"),
        (TEMPLATE.replace("{{ directives }}", "date\n{{ directives }}"), "before its first command"),
        (TEMPLATE.replace("{{ setup }}", ""), "needs {{ setup }}"),
        (TEMPLATE.replace("{{ command }}", "# {{ command }}"), "needs {{ command }}"),
        (TEMPLATE.replace("{{ setup }}", "#PBS -m ae -N mine\n{{ setup }}"), "sweeper sets -N itself"),
        (BARE_TEMPLATE, "would drop executor.mem"),
    ],
)
def test_a_template_that_would_not_work_is_refused(cli, template, message):
    if template:
        Path("t.j2").write_text(template)
    assert message in cli("run", "executor=pbs", "executor.template=t.j2", "executor.mem=1G", "--", "true", code=2).err
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("name", "line"), [("slurm", "#SBATCH --job-name=x"), ("lsf", '#BSUB -J "x[1-9]"'), ("sge", "#$ -t 1-9")]
)
def test_a_template_cannot_rename_the_job_or_its_tasks(cli, name, line):
    Path("t.j2").write_text(TEMPLATE.replace("{{ setup }}", line + "\n{{ setup }}"))
    assert (
        f"remove the line '{line}'"
        in cli("plan", f"executor={name}", "executor.template=t.j2", "--", "true", code=2).err
    )
