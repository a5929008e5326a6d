"""This module sets Hydra up to read sweeper's YAML, without the global state that would clash with a user's own app."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_store import ConfigStore
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import DictConfig, OmegaConf

from sweeper import bundled
from sweeper.config.yaml_file import mark_typed, read_yaml, yaml_text
from sweeper.errors import SweeperError

_PRIMARY = "_sweeper_campaign"  # the name under which Hydra is given the campaign itself


class _YamlSource(FileConfigSource):
    """This source reads a folder's files for Hydra, whose own follows YAML 1.1 and forgets how a number was typed."""

    @staticmethod
    def scheme() -> str:
        return "sweeper"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        config = OmegaConf.create(mark_typed(read_yaml(path) or {}))
        return ConfigResult(self.provider, self.full_path(), config, self._get_header_dict(yaml_text(path)))


class _ExecutorSource(ConfigSource):
    """This source has `{name: NAME}` for every executor/NAME, so that a scheduler needs no file to be a choice.

    The registry of executors says later whether there is one of that name.
    """

    @staticmethod
    def scheme() -> str:
        return "executors"

    def load_config(self, config_path: str) -> ConfigResult:
        name = config_path.removeprefix("executor/").removesuffix(".yaml")
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create({"name": name}), {"package": None})

    def is_group(self, config_path: str) -> bool:
        return config_path == "executor"

    def is_config(self, config_path: str) -> bool:
        return config_path.startswith("executor/")

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return []


class Composer:
    """A composer looks for a group's choices in the campaign's folder first, and then among the bundled ones."""

    def __init__(self, folder: Path) -> None:
        for source in (_YamlSource, _ExecutorSource, StructuredConfigSource):
            SourcesRegistry.instance().register(source)
        search_path = ConfigSearchPathImpl()
        search_path.append("main", f"sweeper://{folder}")
        search_path.append("sweeper", f"sweeper://{bundled.CONF}")
        search_path.append("executors", "executors://")
        search_path.append("schema", "structured://")
        self._loader = ConfigLoaderImpl(search_path)

    def has(self, group: str, choice: str) -> bool:
        """Return whether a group has a choice of this name."""
        return self._loader.repository.config_exists(f"{group}/{choice}.yaml")

    def compose(self, config: dict[str, Any], choices: Sequence[str] = ()) -> DictConfig:
        """Return a config merged with its defaults list, in which `choices` override what is chosen.

        Hydra's own settings are left out, since they take longer to compose than all the rest.
        """
        ConfigStore.instance().store(_PRIMARY, config)
        repository = CachingConfigRepository(self._loader.repository)
        try:
            overrides = OverridesParser.create().parse_overrides(list(choices))
            listed = create_defaults_list(repository, _PRIMARY, overrides, prepend_hydra=False, skip_missing=False)
            return self._loader._compose_config_from_defaults_list(listed.defaults, repository)
        except (HydraException, ValueError) as error:
            message = str(error).partition("Config search path")[0].replace(f"In '{_PRIMARY}': ", "")
            raise SweeperError(f"defaults: {' '.join(message.split())}") from None
