"""Reads PTX text into a flat list of instructions, each tied to its line of CUDA."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gemm_lessons.backends.simulator.types import TYPES
from gemm_lessons.errors import Unsupported

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+\w+\s*\(([^)]*)\)([^{]*)\{")
_STATEMENT = re.compile(r"\s*(\.loc\s[^\n]*|[{}]|[\w$]+:(?!:)|[^;]+;)")
_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*);", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,\s]+")
_ADDRESS = re.compile(r"\[\s*([^\s+,\]]+)\s*(?:\+\s*(-?\w+))?\s*(?:,\s*\{(.*)\})?\s*\]")
_VARIABLE = re.compile(
    r"(\.extern\s+)?\.(shared|local|global|const)\s+(?:\.align\s+(\d+)\s+)?\.(\w+)\s+"
    r"([\w$]+)\s*(?:\[(\d*)\])?\s*(?:=\s*\{?([^;}]*)\}?)?\s*;"
)


class Address(NamedTuple):
    base: str
    offset: int
    coordinates: tuple[str, ...]  # of a box, when `base` is a tensor map


# A tuple is a vector in braces, or a value and a predicate joined by a bar.
Operand = str | Address | tuple[str, ...]


@dataclass(frozen=True)
class Instruction:
    name: str  # the opcode with all its modifiers
    operands: tuple[Operand, ...]
    guard: str | None  # a predicate, with a leading "!" if it is negated
    line: int  # in the kernel's own file, even when the code was inlined from a header


@dataclass(frozen=True)
class Variable:
    space: str
    type: str
    alignment: int
    size: int  # 0 for dynamic shared memory
    initial: tuple[str, ...]


@dataclass
class Module:
    parameters: list[str]
    cluster: tuple[int, ...]
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # the instruction that each stands before
    registers: dict[str, int] = field(default_factory=dict)  # sizes in bytes, of those in use
    variables: dict[str, Variable] = field(default_factory=dict)


def parse(ptx: str, source_name: str) -> Module:
    text = _COMMENT.sub("", ptx)
    entry = _ENTRY.search(text)
    assert entry, "Binary.entry has checked that there is one"
    cluster = re.search(r"\.reqnctapercluster\s+([\d, ]+)", entry[2])
    module = Module(
        parameters=re.findall(r"([\w$]+)\s*(?:\[\d+\])?\s*(?:,|$)", entry[1].strip()),
        cluster=tuple(map(int, cluster[1].split(","))) if cluster else (1,),
    )
    main_file = re.search(rf'\.file\s+(\d+)\s+"(?:[^"]*/)?{re.escape(source_name)}"', ptx)
    _Body(module, main_file[1] if main_file else "").read(text, entry.end())

    # Headers declare many variables that the kernel never names.
    named = {name for each in module.instructions for name in names_in(each)}
    for extern, space, alignment, kind, name, count, initial in _VARIABLE.findall(text):
        if name in named:
            size = 0 if extern else TYPES[kind].size * int(count or 1)
            values = tuple(initial.replace(",", " ").split())
            alignment = int(alignment or TYPES[kind].size)
            module.variables[name] = Variable(space, kind, alignment, size, values)
    return module


def names_in(instruction: Instruction) -> list[str]:
    """Every register, symbol and literal among the operands."""
    names: list[str] = []
    for operand in instruction.operands:
        if isinstance(operand, Address):
            names += [operand.base, *operand.coordinates]
        else:
            names += [operand] if isinstance(operand, str) else operand
    return names


@dataclass
class _Scope:
    """What lies between two braces. Its registers and labels hide those of the same name."""

    suffix: str
    registers: dict[str, int] = field(default_factory=dict)  # "%r<>" stands for %r0, %r1, ...


class _Body:
    def __init__(self, module: Module, main_file: str) -> None:
        self.module = module
        self.main_file = main_file
        self.scopes = [_Scope("")]
        self.line = 0
        # A place is a file, a line and a column. The functions here are those of headers.
        self.outermost: dict[tuple[str, ...], str] = {}  # by place: the function that led to it
        self.called_from: dict[str, int] = {}  # by function: the latest line that called it
        self.aliases: dict[str, str] = {}
        self.reached_from: dict[tuple[str, ...], list[int]] = {}  # by place, since the last label
        self.branches: dict[int, list[_Scope]] = {}

    def read(self, text: str, position: int) -> None:
        while self.scopes:
            match = _STATEMENT.match(text, position)
            assert match, "ptxas has accepted this text"
            statement, position = match[1], match.end()
            if statement == "{":
                self.scopes.append(_Scope(f"@{position}"))
            elif statement == "}":
                self.scopes.pop()
            elif statement.endswith(":"):
                label = statement[:-1] + self.scopes[-1].suffix
                self.module.labels[label] = len(self.module.instructions)
                self.reached_from.clear()
            elif statement.startswith("."):
                self._directive(statement)
            else:
                self._instruction(statement)
        self._resolve_branches()

    def _directive(self, statement: str) -> None:
        if match := re.match(r"\.reg\s*\.(\w+)\s+([^;]*)", statement):
            if match[1] not in TYPES:
                raise Unsupported(f"The simulator has no registers of type .{match[1]}.")
            for name in re.sub(r"<\d+>", "<>", match[2]).replace(",", " ").split():
                self.scopes[-1].registers[name] = TYPES[match[1]].size
        elif re.match(r"\.loc\s", statement):
            self._locate(statement)

    def _locate(self, statement: str) -> None:
        """Inlined code names only its nearest caller, and the rest of the chain may be left out.

        It then belongs to the latest call of that function, unless that was a stray instruction
        which the compiler moved here, and this basic block has reached the caller by another.
        """
        place, *inlined_at = re.findall(r"(?:\.loc|inlined_at)\s+(\d+)\s+(\d+)\s+(\d+)", statement)
        if place[0] == self.main_file:
            self.line = int(place[1]) or self.line
        elif inlined_at and inlined_at[0][0] == self.main_file:
            # A template's instances have names of their own, but share their places.
            name = statement.split(",")[1]
            function = self.aliases.setdefault(name, self.outermost.get(place, name))
            self.outermost[place] = function
            self.line = self.called_from[function] = int(inlined_at[0][1]) or self.line
            self.reached_from.setdefault(place, []).append(self.line)
        elif inlined_at and inlined_at[0] in self.outermost:
            self.outermost[place] = function = self.outermost[inlined_at[0]]
            self.line = self.called_from[function]
            if lines := self.reached_from.get(inlined_at[0]):
                self.line = self.line if self.line in lines else lines[-1]
                self.reached_from.setdefault(place, []).append(self.line)

    def _instruction(self, statement: str) -> None:
        match = _INSTRUCTION.fullmatch(statement)
        assert match, "ptxas has accepted this text"
        guard, name, rest = match.groups()
        if name.startswith("bra"):
            self.branches[len(self.module.instructions)] = list(self.scopes)
        operands = tuple(map(self._operand, _OPERAND.findall(re.sub(r"\s*\|\s*", "|", rest))))
        guard = guard and self._name(guard)
        self.module.instructions.append(Instruction(name, operands, guard, self.line))

    def _operand(self, text: str) -> Operand:
        if match := _ADDRESS.fullmatch(text):
            offset = int(match[2] or "0", 0)
            return Address(self._name(match[1]), offset, self._names(match[3] or ""))
        return self._names(text) if text[0] == "{" or "|" in text else self._name(text)

    def _names(self, text: str) -> tuple[str, ...]:
        return tuple(map(self._name, re.findall(r"[^\s,{}|]+", text)))

    def _name(self, text: str) -> str:
        name = text.removeprefix("!")
        family = name.rstrip("0123456789") + "<>"
        for scope in reversed(self.scopes):
            if size := scope.registers.get(name) or scope.registers.get(family):
                self.module.registers[name + scope.suffix] = size
                return text + scope.suffix
        return text

    def _resolve_branches(self) -> None:
        for index, scopes in self.branches.items():
            branch = self.module.instructions[index]
            candidates = (f"{branch.operands[0]}{scope.suffix}" for scope in reversed(scopes))
            label = next(each for each in candidates if each in self.module.labels)
            self.module.instructions[index] = replace(branch, operands=(label,))
