"""From a config file to plain values, with the faults that YAML loaders pass over."""

from pathlib import Path
from typing import Any

import yaml

from partialpool.errors import UserError


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which the usual loaders silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
                continue
            if key.value in lines:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is written twice, here and on line "
                    f"{lines[key.value]}. Remove or rename one of them",
                    problem_mark=key.start_mark,
                )
            lines[key.value] = key.start_mark.line + 1
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except ValueError as error:  # such as the date 2024-02-30
            problem = f"{error}. If this is text, put it in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


def read_config_file(path: str | Path) -> dict[str, Any]:
    """The keys of a YAML or JSON file, not yet validated."""
    try:
        keys = yaml.load(Path(path).expanduser().read_bytes(), _Loader)
    except OSError as error:
        raise UserError(f"{path}: the config cannot be read. {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        raise UserError(_explain(error, str(path))) from None
    except yaml.YAMLError:  # only decoding fails without a line
        raise UserError(f"{path}: the config is not plain text in UTF-8. Save it so.") from None
    if keys is not None and not isinstance(keys, dict):
        raise UserError(f"{path}: the config must hold `key: value` pairs, such as `analyses:`.")
    return keys or {}


def _explain(error: yaml.MarkedYAMLError, file: str) -> str:
    line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
    message = f"{file}{line}: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if "'\\t'" in message:
        return f"{message}. Indent with spaces, not tabs."
    if "escape" in str(error.problem):
        return f"{message}. Put a path with backslashes in single quotes."
    return f"{message}."
