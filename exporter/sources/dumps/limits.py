"""How much one file may hold, and how a file is refused."""

MIB = 1024 * 1024

JSON_BYTES = 4096 * MIB
YAML_BYTES = 64 * MIB
ALIAS_BYTES = 16 * MIB
NESTING = 100


class BadDump(Exception):
    """Why a file is refused. The cause never quotes the file, which may hold secrets."""

    def __init__(self, cause: str, offset: int | None = None) -> None:
        super().__init__(cause)
        self.offset = offset


def too_large() -> BadDump:
    return BadDump(f"larger than the limit of {JSON_BYTES // MIB} MiB; save each kind to its own file")


def too_much_yaml() -> BadDump:
    return BadDump(f"larger than the limit of {YAML_BYTES // MIB} MiB for anything but JSON; use -o json")


def too_deep(offset: int) -> BadDump:
    return BadDump(f"nested deeper than the limit of {NESTING} levels", offset)
