"""The groups of YAML files in conf/, such as conf/instance and conf/study."""

from typing import Any

from dawnbench.config.yaml_files import read_yaml
from dawnbench.system import paths
from dawnbench.system.errors import unknown


def names(group: str) -> list[str]:
    return sorted(path.stem for path in (paths.CONF / group).glob("*.yaml"))


def read(group: str, name: str) -> dict[str, Any]:
    """Read one file, such as conf/instance/g5.xlarge.yaml. Overrides do not apply to it."""
    if name not in names(group):
        raise unknown(group, name, names(group))
    return read_yaml(paths.CONF / group / f"{name}.yaml")
