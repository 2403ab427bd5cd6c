"""Python's values as artifacts. docs/stored-format.md specifies the forms."""
