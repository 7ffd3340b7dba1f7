"""YAML in which every scalar stays as it was typed, so that `NO`, `007` and `3.10` are not turned into other things."""

from collections.abc import Hashable
from typing import Any

import yaml
from yaml.constructor import ConstructorError


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping: dict[Hashable, Any] = {}
        for key_node, value_node in node.value:
            key = self.construct_object(key_node, deep=True)
            if not isinstance(key, str):
                raise ConstructorError(None, None, "a key must be plain text", key_node.start_mark)
            if key in mapping:
                raise ConstructorError(None, None, f"the key {key!r} appears twice", key_node.start_mark)
            absent = isinstance(value_node, yaml.ScalarNode) and not value_node.style and value_node.value in _NULLS
            mapping[key] = "" if absent else self.construct_object(value_node, deep=True)
        return mapping


_NULLS = ("~", "null")


def parse_yaml(text: str) -> Any:
    """Raises ValueError with a message of one line."""
    try:
        documents = [document for document in yaml.load_all(text, Loader=_Loader) if document != ""]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = error.problem or "not valid YAML"
        if "'\\t'" in problem:
            hint = "Indent with spaces, not tabs."
        elif "escape" in problem:
            hint = "Put text with backslashes in single quotes."
        elif "twice" in problem:
            hint = "Keep one."
        else:
            hint = "Check the indentation, and put quotes around text that holds ': ' or starts with '{', '[' or '*'."
        raise ValueError(f"{line}{problem}. {hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"not valid YAML: {str(error).splitlines()[0]}.") from None
    if len(documents) > 1:
        raise ValueError("there are several YAML documents. Keep one.")
    return documents[0] if documents else None
