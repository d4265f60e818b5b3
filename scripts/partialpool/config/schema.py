"""Prints the JSON Schema that editors use to complete a config."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from partialpool.config.loading import Config


class _AsWritten(GenerateJsonSchema):
    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        listed = super().tuple_schema(schema)
        return {"anyOf": [listed["items"], listed]}  # a list of one needs no brackets

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(schema_generator=_AsWritten), indent=1))
