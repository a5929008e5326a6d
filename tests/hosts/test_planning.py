"""`plan` works for a campaign with `hosts` on a laptop that has none of their programs and files."""

from pathlib import Path


def test_a_plan_leaves_programs_and_absolute_paths_to_the_hosts_and_says_so(cli):
    Path("study.yaml").write_text(
        "command: only-there /srv/none/run.py {n}\nprefix: /srv/none/pin\nparams: {n: [1]}\nhosts: [lab]\n"
        "cwd: /srv/none\nstdin: /srv/none/in\ninputs: [/srv/none/*.bin]\n"
    )
    planned = cli("plan", "study.yaml")
    assert "plain: /srv/none/pin only-there /srv/none/run.py 1 < /srv/none/in" in planned.out
    assert "Each host chooses its own device" in planned.err
    assert "No GPU was found" not in planned.err


def test_a_plan_refuses_a_file_of_the_folder_that_is_missing_or_would_not_be_sent(cli, program):
    assert "'./app' does not exist" in cli("plan", "command=./app", "hosts=lab", code=2).err
    program("true")
    Path(".gitignore").write_text("app\n")
    assert "'app' is not sent to a host" in cli("plan", "command=./app", "hosts=lab", code=2).err
