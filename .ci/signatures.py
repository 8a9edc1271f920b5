"""Prints what cargo-semver-checks does not compare, from a crate's rustdoc JSON, one fact a line.

These are the types in public signatures and fields, the traits that each type implements, and the
names that are re-exported from other crates. A type is spelt without its module and its lifetimes,
and with the crate's aliases expanded, so that moving code changes no line.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# How each generic parameter that is in scope, and `Self`, is spelt.
Scope = dict[str, str]

# A derive adds these, and no code can name them.
UNSTABLE_TRAITS = ("StructuralPartialEq", "TrivialClone")
PRIVATE = "(private)"


def variant(value: Json | str) -> tuple[str, Any]:
    """The tag and the contents of one of rustdoc's enums."""
    if isinstance(value, str):
        return value, None
    return next(iter(value.items()))


def type_parameters(generics: Json) -> list[Json]:
    return [it for it in generics["params"] if "lifetime" not in it["kind"]]


def with_parameters(scope: Scope, generics: Json) -> Scope:
    """Numbers the parameters, since renaming one breaks nothing."""
    names = [it["name"] for it in type_parameters(generics)]
    return scope | {name: f"T{len(scope) + place}" for place, name in enumerate(names)}


class Crate:
    def __init__(self, document: Json) -> None:
        self.items: dict[int, Json] = {int(key): it for key, it in document["index"].items()}
        self.paths: dict[int, Json] = {int(key): it for key, it in document["paths"].items()}
        root = self.items[document["root"]]
        self.exports = list(self.exports_of(root, root["name"]))
        self.public = {key for _, key in self.exports}

    def is_local(self, key: int) -> bool:
        return key in self.items and self.items[key]["crate_id"] == 0

    def exports_of(self, module: Json, prefix: str) -> Iterator[tuple[str, int]]:
        """Each public path below a module, and the id of its item."""
        for key in module["inner"]["module"]["items"]:
            item = self.items[key]
            if item["visibility"] != "public":
                continue
            use = item["inner"].get("use")
            target = use["id"] if use else key
            if use and use["is_glob"] and self.is_local(target):
                yield from self.exports_of(self.items[target], prefix)
                continue
            path = f"{prefix}::{(use or item)['name']}"
            yield path, target
            if self.is_local(target) and "module" in self.items[target]["inner"]:
                yield from self.exports_of(self.items[target], path)

    def spell_all(self, types: Iterable[Json], scope: Scope) -> str:
        return ", ".join(self.spell(it, scope) for it in types)

    def spell(self, type_: Json | None, scope: Scope) -> str:
        if type_ is None:
            return "()"
        match variant(type_):
            case "primitive", name:
                return str(name)
            case "generic", name:
                return scope.get(name, str(name))
            case "resolved_path", path:
                return self.spell_path(path, scope)
            case "tuple", parts:
                return f"({self.spell_all(parts, scope)})"
            case "slice", element:
                return f"[{self.spell(element, scope)}]"
            case "array", array:
                return f"[{self.spell(array['type'], scope)}; {array['len']}]"
            case (("borrowed_ref" | "raw_pointer") as kind, pointer):
                sign = "&" if kind == "borrowed_ref" else "*"
                mutable = "mut " if pointer["is_mutable"] else ""
                return sign + mutable + self.spell(pointer["type"], scope)
            case "impl_trait", bounds:
                traits = [it["trait_bound"] for it in bounds if "trait_bound" in it]
                return f"impl {self.spell_traits(traits, scope)}"
            case "dyn_trait", dyn:
                return f"dyn {self.spell_traits(dyn['traits'], scope)}"
            case "function_pointer", function:
                return f"fn{self.spell_signature(function['sig'], scope)}"
            case "qualified_path", path:
                return f"{self.spell(path['self_type'], scope)}::{path['name']}"
        raise ValueError(f"an unknown kind of type: {type_}")

    def spell_traits(self, bounds: list[Json], scope: Scope) -> str:
        return " + ".join(sorted(self.spell_path(it["trait"], scope) for it in bounds))

    def spell_signature(self, signature: Json, scope: Scope) -> str:
        inputs = self.spell_all((type_ for _, type_ in signature["inputs"]), scope)
        return f"({inputs}) -> {self.spell(signature['output'], scope)}"

    def spell_arguments(self, arguments: Json | None, scope: Scope) -> list[str]:
        if arguments is None:
            return []
        kind, inner = variant(arguments)
        if kind == "parenthesized":
            inputs = self.spell_all(inner["inputs"], scope)
            return [f"({inputs}) -> {self.spell(inner['output'], scope)}"]
        spelt = [self.spell(it["type"], scope) for it in inner["args"] if "type" in it]
        for constraint in inner["constraints"]:
            if "equality" in constraint["binding"]:
                value = self.spell(constraint["binding"]["equality"]["type"], scope)
                spelt.append(f"{constraint['name']} = {value}")
        return spelt

    def spell_path(self, path: Json, scope: Scope) -> str:
        key = path["id"]
        arguments = self.spell_arguments(path["args"], scope)
        if self.is_local(key) and "type_alias" in self.items[key]["inner"]:
            return self.expand_alias(self.items[key]["inner"]["type_alias"], arguments)
        if self.is_local(key) and key not in self.public:
            return PRIVATE
        name = self.paths[key]["path"][-1] if key in self.paths else path["path"]
        return f"{name}<{', '.join(arguments)}>" if arguments else str(name)

    def expand_alias(self, alias: Json, arguments: list[str]) -> str:
        scope: Scope = {}
        for place, parameter in enumerate(type_parameters(alias["generics"])):
            if place < len(arguments):
                scope[parameter["name"]] = arguments[place]
            else:
                scope[parameter["name"]] = self.spell(parameter["kind"]["type"]["default"], scope)
        return self.spell(alias["type"], scope)

    def facts(self, path: str, key: int, scope: Scope) -> Iterator[str]:
        """What is promised of an item, and of the items in it."""
        if not self.is_local(key):
            yield f"{path} is re-exported"
            return
        kind, inner = variant(self.items[key]["inner"])
        if "generics" in inner:
            scope = with_parameters(scope, inner["generics"])
        match kind:
            case "function":
                yield f"{path}{self.spell_signature(inner['sig'], scope)}"
            case "struct_field":
                yield f"{path}: {self.spell(inner, scope)}"
            case "constant" | "static" | "assoc_const" | "assoc_type" | "type_alias":
                yield f"{path}: {self.spell(inner['type'], scope)}"
            case "struct" | "variant":
                _, fields = variant(inner["kind"])
                if isinstance(fields, dict):
                    fields = fields["fields"]
                yield from self.members(path, fields or [], scope)
            case "enum":
                yield from self.members(path, inner["variants"], scope)
            case "trait":
                yield from self.members(path, inner["items"], scope)
        for block in inner.get("impls", []) + inner.get("implementations", []):
            yield from self.facts_of_impl(self.items[block]["inner"]["impl"])

    def members(self, path: str, keys: list[int], scope: Scope) -> Iterator[str]:
        for key in keys:
            item = self.items[key]
            # The members of enums and traits have the default visibility.
            if item["visibility"] in ("public", "default"):
                yield from self.facts(f"{path}::{item['name']}", key, scope)

    def facts_of_impl(self, block: Json) -> Iterator[str]:
        if block["blanket_impl"] or block["is_synthetic"]:
            return
        scope = with_parameters({}, block["generics"])
        owner = self.spell(block["for"], scope)
        scope["Self"] = owner
        if block["trait"] is None:
            yield from self.members(owner, block["items"], scope)
            return
        trait = self.spell_path(block["trait"], scope)
        if trait not in UNSTABLE_TRAITS and PRIVATE not in owner + trait:
            yield f"{owner} implements {trait}"


def main() -> None:
    crate = Crate(json.loads(Path(sys.argv[1]).read_text()))
    facts = {fact for path, key in crate.exports for fact in crate.facts(path, key, {})}
    print("\n".join(sorted(facts)))


if __name__ == "__main__":
    main()
