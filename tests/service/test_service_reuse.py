"""A service is part of what was measured, and its port is not."""

import socket
import subprocess
from pathlib import Path

import pytest

from sweeper.measure.service import Service


def weights_of(result):
    return {model: row["weights"] for (model, _), row in result.rows.items()}


def test_a_file_that_a_service_loads_measures_its_points_again_and_going_back_is_free(study, run, starts):
    campaign = study(request=[1])
    run(campaign)
    starts()

    Path("b.weights").write_text("20")
    assert weights_of(run(campaign)) == {"a": 1, "b": 20}
    assert starts() == ["b"]

    Path("b.weights").write_text("2")
    assert weights_of(run(campaign)) == {"a": 1, "b": 2}
    assert starts() == []


@pytest.mark.slow
def test_so_do_its_script_and_a_file_that_it_loads_for_a_request(study, run, starts):
    campaign = study(model=["a"], request=["lazy"])
    assert weights_of(run(campaign)) == {"a": 6}
    Path("adapter.weights").write_text("60")
    assert weights_of(run(campaign)) == {"a": 60}
    Path("server.py").write_text(Path("server.py").read_text().replace("{weights}", "{weights}0"))
    assert weights_of(run(campaign)) == {"a": 600}
    assert len(starts()) == 3


def test_a_change_to_its_command_measures_again_and_one_to_its_timeout_does_not(study, run, starts):
    run(study(model=["a"], request=[1]))
    run(study(model=["a"], request=[1], service={"timeout": 50}))
    assert starts() == ["a"]
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace('"{model}"]', '"{model}", "--fast"]'))
    assert "service has changed" in run("study.yaml").err
    assert starts() == ["a"]


def test_a_file_that_changes_under_a_service_is_not_taken_for_the_one_that_it_loaded(study, cli, run, monkeypatch):
    start = Service.start

    def start_and_edit(service):
        verdict = start(service)
        Path("a.weights").write_text("10")
        return verdict

    campaign = study(model=["a"], request=[1])
    with monkeypatch.context() as patches:
        patches.setattr(Service, "start", start_and_edit)
        assert "a.weights has changed since this run began" in cli("run", campaign, code=1).err
    assert weights_of(run(campaign)) == {"a": 10}


def test_a_service_that_is_built_is_started_for_each_build(study, run, starts):
    Path("server.sh").write_text("#!/bin/sh\necho MODEL >> starts.txt\necho up\nsleep 300\n")
    build = [["sh", "-c", 'sed s/MODEL/{model}/ server.sh > "$0"; chmod +x "$0"', "{binary}"]]
    service = {"command": "{binary}", "ready": "up"}
    run(study(build=build, service=service, command="echo {request}", capture={}))
    assert sorted(starts()) == ["a", "b"]


@pytest.mark.slow
def test_a_library_that_a_service_opens_by_its_bare_name_counts(study, run, real, here):
    def compile_library(value):
        Path("lib/plugin.cc").write_text(f"int value = {value};")
        subprocess.run([real("c++"), "-shared", "-fPIC", "lib/plugin.cc", "-o", "lib/libplugin.so"], check=True)

    Path("lib").mkdir()
    Path("main.cc").write_text(
        "#include <dlfcn.h>\n#include <stdio.h>\n#include <unistd.h>\n"
        'int main() { if (dlopen("libplugin.so", RTLD_NOW)) puts("up"); pause(); }'
    )
    subprocess.run([real("c++"), "main.cc", "-o", "server", "-ldl", "-Wl,-rpath,$ORIGIN/lib"], check=True)
    campaign = study(
        model=["a"], request=[1], service={"command": "./server", "ready": "up"}, command="true", capture={}
    )
    compile_library(1)
    run(campaign)
    assert "Nothing was left to launch" in run(campaign).err
    compile_library(2)
    assert "libplugin.so has changed" in run(campaign).err


@pytest.mark.slow
def test_the_port_reaches_both_through_env_and_is_waited_for_without_a_pattern(study, run, starts):
    service = {"command": ["sh", "-c", "python3 -S server.py $PORT {model}"], "ready": None}
    command = ["sh", "-c", "python3 -S client.py $PORT 1"]
    campaign = study(model=["slow"], request=[1], service=service, command=command, env={"PORT": "{port}"})
    assert weights_of(run(campaign)) == {"slow": 4}
    run(campaign)
    assert starts() == ["slow"]


def test_a_parameter_named_port_is_the_port_and_must_be_free(study, run, cli):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        campaign = study(model=["a"], request=[1])
        assert f"something else listens on port {port}" in cli("run", campaign, f"params.port={port}", code=2).err
    assert run(campaign, f"params.port={port}").rows["a", 1]["port"] == port
    assert f"listening on {port}\n" in next(Path("outputs/study/logs").glob("*/service.txt")).read_text()


def test_port_means_nothing_without_a_service(cli, program, launches):
    assert "{port}, which is not a parameter" in cli("run", "--", program(), "{port}", code=2).err
    cli("run", "params.port=80", "--", program(), "{port}")
    assert launches() == ["80"]
