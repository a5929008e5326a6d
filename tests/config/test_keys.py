"""A key is declared once, and its checks, its renaming and its overrides all follow from that declaration."""

import dataclasses
from pathlib import Path

import pytest

from sweeper import SweeperError
from sweeper.config import fields, loading
from sweeper.config.fields import key, keys_of
from sweeper.config.keys import Holds, Names
from sweeper.config.loading import load_campaign
from sweeper.config.schema import KEYS, Campaign
from sweeper.config.yaml_file import parse_yaml, read_yaml
from sweeper.executors.batch.settings import Settings


@dataclasses.dataclass(frozen=True)
class CampaignWithToys(Campaign):
    """This is what `Campaign` would be with four more declarations."""

    banner: object = key(fields.template, None, holds=Holds.TEMPLATES, description="It is a toy.")
    dump: object = key(
        fields.template, None, holds=Holds.TEMPLATES, may_use=Names.AT_LAUNCH, description="It is a toy."
    )
    cost: object = key(fields.expression, None, holds=Holds.EXPRESSIONS, description="It is a toy.")
    skip_if: object = key(fields.pattern, None, holds=Holds.PATTERNS, description="It is a toy.")


@pytest.fixture
def toy_keys(monkeypatch):
    monkeypatch.setattr(loading, "Campaign", CampaignWithToys)
    for name, declaration in keys_of(CampaignWithToys).items():
        monkeypatch.setitem(KEYS, name, declaration)


def load(*words):
    return load_campaign(None, ["params.size=1,2", *words], ["true"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("banner=at {sise}", "banner uses {sise}, which is not a parameter. Did you mean {size}?"),
        ("banner={scratch}", "banner uses {scratch}, which is not a parameter."),
        ("dump={binary}.txt", "dump uses {binary}, but there is no build."),
        ("cost=2 * sise", "cost uses sise, which is not a parameter. Did you mean size?"),
        ("cost=size != '{size}'", "cost has {size}, but takes no placeholders."),
        ("skip_if=bad {size}", "skip_if has {size}, but takes no placeholders."),
    ],
)
def test_a_new_key_is_checked_for_names_that_it_cannot_use(toy_keys, override, message):
    with pytest.raises(SweeperError) as refusal:
        load(override)
    assert message in str(refusal.value)


def test_a_new_key_is_overridden_and_interpolated_as_what_it_holds(toy_keys):
    campaign = load("banner=${params.size},1", "dump={scratch}/x", "cost=2 * ${params.size}", "skip_if=[ab]")
    assert campaign.banner.text == "{size},1"
    assert campaign.dump.text == "{scratch}/x"
    assert campaign.cost.text == "2 * size"
    assert campaign.skip_if.pattern == "[ab]"


def test_a_placeholder_in_a_new_key_is_a_use_of_its_parameter(toy_keys, caplog):
    load("banner={size}")
    assert "unused" not in caplog.text
    load("banner=plain")
    assert "'size' is unused" in caplog.text

    swept_function = {"function": "bench.py:work", "params": {"size": [1, 2], "n": [1]}, "banner": "{size}"}
    assert load_campaign(swept_function).optional_arguments == ["size"]


def test_a_new_key_spells_a_column_of_a_file_of_points(toy_keys):
    Path("p.csv").write_text("Block X\n32\n")
    assert load("points=p.csv", "cost=2 * blockX").points == [{"blockX": 32}]


def test_a_parameter_is_renamed_in_a_new_key(toy_keys, cli):
    words = ("params.size=1", "banner=size {size}", "cost=2 * size", "skip_if=size")
    cli("run", *words, "--out", "o", "--", "true", "{size}")
    cli("edit", "o", "--rename", "size=n", "--yes")
    stored = read_yaml(Path("o/campaign.yaml"))
    assert stored["banner"] == "size {n}"
    assert stored["cost"] == "2 * n"
    assert stored["skip_if"] == "size"


@pytest.mark.parametrize("keys", [KEYS, keys_of(Settings)], ids=["campaign", "executor"])
def test_each_key_has_a_topic_and_is_described_in_sentences(keys):
    for name, declaration in keys.items():
        assert declaration.topic, name
        assert declaration.description.endswith("."), name


@pytest.mark.parametrize("name", ["passes", "calls", "repeats", "objective", "maximize", "gpus", "profiler"])
def test_a_default_that_is_written_as_the_manual_shows_it_changes_nothing(name):
    written = parse_yaml(KEYS[name].default_text.strip("`"))
    with_default = load_campaign({"command": "true", name: written})
    assert getattr(with_default, name) == getattr(load_campaign({"command": "true"}), name)
