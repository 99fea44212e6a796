"""The keys and values that a JSON Schema promises, one to a line."""


def list_promises(schema, path=""):
    """Each key with its type and whether it is required, and each value of an enumeration."""
    if isinstance(schema, list):
        for item in schema:
            yield from list_promises(item, path)
    if not isinstance(schema, dict):
        return
    kinds = schema.get("type", [])
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        yield f"{path} is {kind}"
    if "$ref" in schema:
        yield f"{path} is {schema['$ref']}"
    yield from (f"{path} may be {value}" for value in schema.get("enum", []))
    yield from (f"{path}.{key} is required" for key in schema.get("required", []))
    for key, member in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from list_promises(member, f"{path}.{key}")
    for name, member in schema.get("$defs", {}).items():
        yield from list_promises(member, f"{path}#{name}")
    for key in ("items", "additionalProperties"):
        yield from list_promises(schema.get(key), f"{path}[]")
    for key in ("allOf", "anyOf", "oneOf", "then", "else"):
        yield from list_promises(schema.get(key), path)
