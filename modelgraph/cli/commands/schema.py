def command() -> None:
    """Print the JSON Schema of the graph language."""
    from modelgraph.spec.schema import schema_text

    print(schema_text(), end="")
