"""Holds the library and its C headers to tests/abi.txt, the interface that programs may rely on.

The compiler describes the headers in debugging information, so no name of a parameter and no
spelling of a type counts. Each fact is a line. A fact may be added, and never removed or changed.
"""

import argparse
import io
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

ROOT = Path(__file__).resolve().parents[1]
# CUDA, NVTX, OpenCL's loader and other copies of the library look these up by name.
UNDECLARED_ENTRY = re.compile(r"InitializeInjection\w*|cl[A-Z]\w*Layer\w*|wattline_share_epoch")
# The library alone allocates it, and programs read only the fields that they know.
GROWS_WITHOUT_A_SIZE = {"struct wattline_thread"}
QUALIFIERS = {"DW_TAG_const_type": "const", "DW_TAG_volatile_type": "volatile"}
AGGREGATES = {"DW_TAG_structure_type": "struct", "DW_TAG_union_type": "union"}

Facts = dict[str, str]


def exports(library: Path) -> dict[str, str]:
    """Each exported name, and its kind."""
    table = ELFFile(io.BytesIO(library.read_bytes())).get_section_by_name(".dynsym")
    assert isinstance(table, SymbolTableSection)
    return {
        symbol.name: symbol["st_info"]["type"].removeprefix("STT_").lower()
        for symbol in table.iter_symbols()
        if symbol["st_shndx"] != "SHN_UNDEF"
    }


def run_compiler(include: Path, source: str, *options: str) -> str:
    command = ["gcc", "-xc", "-", f"-I{include}", *options]
    source = f"#include <wattline/wattline.h>\n{source}"
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def name_of(entry: DIE) -> str:
    name = entry.attributes.get("DW_AT_name")
    return name.value.decode() if name else ""


def number(entry: DIE, attribute: str) -> int:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return found.value if found else 0


def type_of(owner: DIE) -> str:
    """Spells a type without typedefs, each qualifier after what it applies to."""
    if "DW_AT_type" not in owner.attributes:
        return "void"
    entry = owner.get_DIE_from_attribute("DW_AT_type")
    if entry.tag == "DW_TAG_typedef":
        return type_of(entry)
    if entry.tag == "DW_TAG_pointer_type":
        return type_of(entry) + "*"
    if entry.tag == "DW_TAG_array_type":
        bounds = (f"[{number(each, 'upper_bound') + 1}]" for each in entry.iter_children())
        return type_of(entry) + "".join(bounds)
    if entry.tag == "DW_TAG_subroutine_type":
        return f"{type_of(entry)} ({', '.join(map(type_of, entry.iter_children()))})"
    if entry.tag in QUALIFIERS:
        return f"{type_of(entry)} {QUALIFIERS[entry.tag]}"
    if entry.tag in AGGREGATES:
        inside = "; ".join(f"{name} {fact}" for name, fact in fields(entry) if not name_of(entry))
        return f"{AGGREGATES[entry.tag]} {name_of(entry) or '{' + inside + '}'}"
    return name_of(entry)


def fields(entry: DIE) -> Iterator[tuple[str, str]]:
    for field in entry.iter_children():
        place = f"at {number(field, 'data_member_location')}"
        if bits := number(field, "bit_size"):
            place += f", {bits} bits from {number(field, 'data_bit_offset')}"
        yield name_of(field), f"{place}, {type_of(field)}"


def facts_in(entry: DIE) -> Iterator[tuple[str, str]]:
    name = name_of(entry)
    if entry.tag == "DW_TAG_variable" and name.startswith("address_of_"):
        yield f"declared {name.removeprefix('address_of_')}", type_of(entry).removesuffix("*")
    elif entry.tag == "DW_TAG_enumeration_type":
        for constant in entry.iter_children():
            yield f"constant {name_of(constant)}", str(number(constant, "const_value"))
    elif entry.tag == "DW_TAG_typedef" and name.startswith("wattline_"):
        yield f"typedef {name}", type_of(entry)
    elif entry.tag in AGGREGATES and name.startswith("wattline_"):
        owner = f"{AGGREGATES[entry.tag]} {name}"
        yield owner, str(number(entry, "byte_size"))
        yield from ((f"{owner}.{field}", fact) for field, fact in fields(entry))


def describe(include: Path, library: Path) -> Facts:
    facts = {f"exported {name}": kind for name, kind in exports(library).items()}
    text = run_compiler(include, "", "-E", "-dD", "-P")
    for name, value in re.findall(r"^#define (WATTLINE_\w+) (\(?-?\d.*)", text, re.MULTILINE):
        facts[f"constant {name}"] = value
    code = re.sub(r"^#.*", "", text, flags=re.MULTILINE)
    names = re.findall(r'visibility\("default"\)[^;]*?\b(wattline_\w+)\s*[(;\[]', code)
    source = "".join(f"__typeof__({name})* address_of_{name};\n" for name in names)
    with tempfile.NamedTemporaryFile() as compiled:
        options = ["-c", "-g", "-fno-eliminate-unused-debug-types", "-o", compiled.name]
        run_compiler(include, source, *options)
        unit = next(ELFFile(compiled).get_dwarf_info().iter_CUs())
        for entry in unit.get_top_DIE().iter_children():
            facts.update(facts_in(entry))
    return facts


def may_grow(owner: str, facts: Facts) -> bool:
    """A struct that states its size may, unless something passes or holds it by value."""
    by_value = re.compile(rf"{owner}\b(?!( const)?\*)")
    uses = (fact for key, fact in facts.items() if fact != owner or not key.startswith("typedef"))
    is_sized = facts.get(f"{owner}.size") == "at 0, unsigned int"
    return (is_sized or owner in GROWS_WITHOUT_A_SIZE) and not any(map(by_value.search, uses))


def breaks(promised: Facts, facts: Facts) -> Iterator[str]:
    for key, old in promised.items():
        new = facts.get(key)
        is_size = re.fullmatch(r"struct \w+", key)
        if new is None:
            yield f"{key} is gone"
        elif new != old and not (is_size and int(new) > int(old) and may_grow(key, promised)):
            yield f"{key} was `{old}` and is `{new}`"

    for key in sorted(facts.keys() - promised.keys()):
        owner, dot, _ = key.partition(".")
        # In an older program, what lies within its size may be padding, which holds anything.
        if dot and owner in promised and int(facts[key].split()[1][:-1]) < int(promised[owner]):
            yield f"{key} starts within the {promised[owner]} bytes that older programs pass"

    for key in facts:
        kind, name = key.split(maxsplit=1)
        if kind == "declared" and f"exported {name}" not in facts:
            yield f"{name} is declared but not exported"
        is_known = f"declared {name}" in facts or UNDECLARED_ENTRY.fullmatch(name)
        if kind == "exported" and not is_known:
            yield f"{name} is exported but not declared"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--include", type=Path, default=ROOT / "include")
    parser.add_argument("--library", type=Path, default=ROOT / "build/lib/libwattline.so")
    parser.add_argument("--baseline", type=Path, default=ROOT / "tests/abi.txt")
    parser.add_argument("--update", action="store_true", help="add what is new to the baseline")
    options = parser.parse_args()

    facts = describe(options.include, options.library)
    is_first = options.update and not options.baseline.exists()
    lines = [] if is_first else options.baseline.read_text().splitlines()
    if found := list(breaks(dict(line.split(": ", 1) for line in lines), facts)):
        print("This would break programs that use libwattline.so:", *found, sep="\n  ")
        return 1
    if options.update:
        options.baseline.write_text("".join(f"{key}: {facts[key]}\n" for key in sorted(facts)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
