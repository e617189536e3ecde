"""Names with a `/`, which neither NetCDF nor an ArviZ tree can hold. They have `÷` there."""


def storable_name(name: str) -> str:
    return name.replace("/", "÷")


def written_name(name: str) -> str:
    """As it was in the formula or the table."""
    return name.replace("÷", "/")
