"""Builds the published JSON Schemas from the models. `make schemas` writes them into this folder."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from trigpoint.adapters.catalog import adapter_for, bundled_tools
from trigpoint.adapters.workers.runner import WorkerResult
from trigpoint.core.plan import Plan
from trigpoint.core.record import Record
from trigpoint.evidence.packs import Pack

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _plan_schema() -> dict[str, Any]:
    """The plan, with each check held to its own tool's settings. Another package's tool needs only its name."""
    kinds: dict[str, type[BaseModel]] = {tool: adapter_for(tool).settings for tool in bundled_tools()}
    models: list[type[BaseModel]] = [Plan, *kinds.values()]
    refs, shared = models_json_schema([(model, "validation") for model in models])
    definitions = shared["$defs"]
    plan: dict[str, Any] = definitions.pop("Plan")
    definitions["Settings"] = {
        "type": "object",
        "required": ["tool"],
        "properties": {"tool": {"type": "string", "examples": list(kinds)}},
        "allOf": [
            {"if": {"properties": {"tool": {"const": tool}}}, "then": refs[kind, "validation"]}
            for tool, kind in kinds.items()
        ],
    }
    return plan | {"$defs": definitions}


def schemas() -> dict[str, str]:
    """Each schema's text, by file name."""
    documents = {
        "plan": _plan_schema(),
        "record": Record.model_json_schema(),
        "worker-result": WorkerResult.model_json_schema(),
        "pack": Pack.model_json_schema(),
    }
    return {f"{name}.schema.json": json.dumps(_DIALECT | schema, indent=2) + "\n" for name, schema in documents.items()}
