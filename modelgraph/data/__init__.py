"""Finding, loading and auditing labelled cases, and proposing a graph for them."""
