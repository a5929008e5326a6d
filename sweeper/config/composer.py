"""Hydra, set up to read sweeper's YAML, and without the global state that would clash with a user's own Hydra app."""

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
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf

from sweeper import bundled
from sweeper.config.yaml_file import mark_typed, read_yaml, yaml_text
from sweeper.errors import SweeperError

_PRIMARY = "_sweeper_campaign"


class _YamlSource(FileConfigSource):
    """Hydra's own reader follows YAML 1.1, and forgets how a number was typed."""

    @staticmethod
    def scheme() -> str:
        return "sweeper"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        config = OmegaConf.create(mark_typed(read_yaml(path) or {}))
        return ConfigResult(self.provider, self.full_path(), config, self._get_header_dict(yaml_text(path)))


class Composer:
    """Composes from the groups in a campaign's folder, and then the bundled ones."""

    def __init__(self, folder: Path) -> None:
        for source in (_YamlSource, StructuredConfigSource):
            SourcesRegistry.instance().register(source)
        search = ConfigSearchPathImpl()
        search.append("main", f"sweeper://{folder}")
        search.append("sweeper", f"sweeper://{bundled.CONF}")
        search.append("schema", "structured://")
        self._loader = ConfigLoaderImpl(search)

    def has(self, group: str, choice: str) -> bool:
        return self._loader.repository.config_exists(f"{group}/{choice}.yaml")

    def compose(self, config: dict[str, Any], choices: Sequence[str] = ()) -> DictConfig:
        """`choices` override the defaults list. Hydra's own settings are left out: they take longer than the rest."""
        ConfigStore.instance().store(_PRIMARY, config)
        repository = CachingConfigRepository(self._loader.repository)
        try:
            overrides = OverridesParser.create().parse_overrides(list(choices))
            listed = create_defaults_list(repository, _PRIMARY, overrides, prepend_hydra=False, skip_missing=False)
            return self._loader._compose_config_from_defaults_list(listed.defaults, repository)
        except (HydraException, ValueError) as error:
            message = str(error).partition("Config search path")[0].replace(f"In '{_PRIMARY}': ", "")
            raise SweeperError(f"defaults: {' '.join(message.split())}") from None
