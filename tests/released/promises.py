"""The list of what 0.1.0 promised, and ways to look its paths up in a document or a JSON Schema."""

import json
from importlib.resources import files
from pathlib import Path

from ruamel.yaml import YAML

PROMISES = YAML(typ="safe").load(Path(__file__).with_name("promises-0.1.0.yaml"))


def lacking(promised, present):
    return [name for name in promised.split() if name not in present]


def steps(path):
    return [] if path == "." else path.split(".")


def items_of(value):
    return list(value.values() if isinstance(value, dict) else value or ())


def values_at(document, path):
    found = [document]
    for step in steps(path):
        if step == "*":
            found = [item for value in found for item in items_of(value)]
        else:
            found = [value[step] for value in found if value and step in value]
    return found


def missing_fields(document, promised):
    """The promised fields that some object at their path lacks. A path that leads nowhere lacks them all."""
    return sorted(
        {
            f"{path}: {name}"
            for path, names in promised.items()
            for value in values_at(document, path) or [{}]
            for name in lacking(names, value or {})
        }
    )


class Schema:
    """A schema that the package ships. `tool` chooses among a check's conditional shapes."""

    def __init__(self, name, tool=None):
        self.root = json.loads((files("trigpoint.schemas") / f"{name}.schema.json").read_text())
        self.tool = tool

    def _shapes(self, node):
        if not isinstance(node, dict):
            return []
        inner = [*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())]
        if "$ref" in node:
            inner.append(self.root["$defs"][node["$ref"].rpartition("/")[2]])
        if self.tool and self.tool in _choices(node.get("if", {}).get("properties", {}).get("tool", {})):
            inner.append(node["then"])
        return [node, *(shape for each in inner for shape in self._shapes(each))]

    def _at(self, path):
        found = self._shapes(self.root)
        for step in steps(path):
            if step == "*":
                inner = [shape.get(key) for shape in found for key in ("items", "additionalProperties")]
            else:
                inner = [shape.get("properties", {}).get(step) for shape in found]
            found = [shape for each in inner for shape in self._shapes(each)]
        return found

    def keys(self, path):
        return {key for shape in self._at(path) for key in shape.get("properties", ())}

    def values(self, path):
        return {value for shape in self._at(path) for value in _choices(shape)}

    def missing_keys(self, promised):
        return [f"{path}: {name}" for path, names in promised.items() for name in lacking(names, self.keys(path))]

    def missing_values(self, promised):
        return [f"{path}: {name}" for path, names in promised.items() for name in lacking(names, self.values(path))]


def _choices(shape):
    return [shape["const"]] if "const" in shape else shape.get("enum", [])
