"""Plug-ins add to a run what the core does not know about. conf/plugins.yaml lists them."""

from functools import cache
from pkgutil import resolve_name

from dawnbench.config.yaml_files import read_yaml
from dawnbench.referee.plan import Plan, RunConfig
from dawnbench.referee.run import TrainingHook
from dawnbench.system import paths


class Plugin:
    """Each method is called for every run, and does nothing unless the run asks for the plug-in."""

    def compose(self, config: RunConfig) -> RunConfig:
        """Refuse the config, or add to the entry's source and packages."""
        return config

    def announce(self, plan: Plan) -> dict[str, str]:
        """Rows for the summary that is printed before the run."""
        return {}

    def resolve(self, plan: Plan) -> TrainingHook | None:
        """Build what the plug-in needs, and return the hook that wraps each training process."""
        return None


@cache
def installed() -> list[Plugin]:
    return [resolve_name(name)() for name in read_yaml(paths.CONF / "plugins.yaml").values()]
