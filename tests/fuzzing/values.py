"""Mutations of numbers, names, bytes, text and JSON, whatever the format."""

import functools
import math
import re

EDGES = [
    *[-2, -1, 0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 64, 65, 127, 255, 256, 1000, 65536, -1000],
    *[2**24, 2**31 - 1, -(2**31), 2**32, 2**40, 2**63 - 1, -(2**63)],
]
REALS = [0.0, -0.0, -1.0, 0.5, 1.0, 1e-40, 1e9, 3e38, 1e300, math.inf, -math.inf, math.nan]
ODD_NAMES = ["", " ", "é", "\0", "..", "../x", "/", "a/b", "x:1", "x:y:2", "x:-1", "^x", "%s{0}", '"', "\n", "x" * 300]
_TOKEN = re.compile(r'"[^"\n]*"|[%@^#!]?[A-Za-z_][\w.]*|%\d+|-?\d+(?:\.\d+)?(?:e[-+]\d+)?|\s+|.')
_SPELLINGS = ["f32", "f16", "bf16", "f64", "i1", "i8", "i32", "i64", "ui8", "index", "complex<f32>", "!tf_type.string"]


def number(rng, old, bits=64, is_signed=True):
    new = rng.choice([old + 1, old - 1, -old, old * 2, rng.randrange(24), rng.choice(EDGES), rng.choice(EDGES)])
    low = -(1 << bits - 1) if is_signed else 0
    return (new - low) % (1 << bits) + low


def name(rng, old, words):
    """`words` are those of the seed: a name that is used elsewhere gets further than a new one."""
    pick = rng.random()
    if pick < 0.7 and words:
        return rng.choice(words)
    return rng.choice(ODD_NAMES) if pick < 0.85 else rng.choice([old[:-1], old + ":1", "^" + old, old + "V2", old * 2])


@functools.lru_cache(maxsize=64)
def words_in(data):
    return sorted({word.decode() for word in re.findall(rb"[A-Za-z_][\w/:]*", data)})


def rearranged(rng, items):
    """Drop, repeat or swap items of a list that is not empty, in place."""
    at, other, kind = rng.randrange(len(items)), rng.randrange(len(items)), rng.randrange(8)
    if kind < 3:
        del items[at]
    elif kind < 5:
        items.insert(other, items[at])
    elif kind < 7:
        items[at], items[other] = items[other], items[at]
    else:
        del items[at:]


def raw(rng, data):
    data = bytearray(data or b"\0")
    at, kind = rng.randrange(len(data)), rng.randrange(10)
    if kind < 4:
        data[at] = rng.choice([data[at] + 1, data[at] - 1, data[at] ^ 1 << rng.randrange(8), 0, 255]) % 256
    elif kind < 7:
        poke(rng, data, at & ~3, 4)
    elif kind == 7:
        other = rng.randrange(len(data))
        data[at : at + rng.randrange(9)] = data[other : other + rng.randrange(9)]
    elif kind == 8:
        data[at : at + 8] = rng.randbytes(8)
    else:
        del data[at:]
    return bytes(data)


def poke(rng, data, at, size):
    """Change the little-endian integer at a place in a bytearray."""
    old = int.from_bytes(data[at : at + size], "little", signed=True)
    data[at : at + size] = number(rng, old, 8 * size).to_bytes(size, "little", signed=True)


def _class_of(token):
    return "0" if token.lstrip("-")[:1].isdigit() else token.partition(".")[0] if "." in token else token[0]


def text(rng, data, donor):
    """Change a token to one of its kind, from this text or from the text `donor`, or move lines."""
    source = data.decode(errors="replace")
    if rng.random() < 0.15:
        lines = source.splitlines(keepends=True) or [""]
        rearranged(rng, lines)
        return "".join(lines).encode()
    tokens = _tokens(source)
    places = [at for at, token in enumerate(tokens) if token[-1].isalnum() or len(token.strip()) > 1]
    at = rng.choice(places) if places and rng.random() < 0.9 else rng.randrange(len(tokens))
    old, pick = tokens[at], rng.random()
    if pick < 0.1:
        new = rng.choice(["", old * 2, rng.choice(tokens)])
    elif old.lstrip("-").isdigit():
        new = rng.choice(["?", "2x" + old, str(rng.choice(REALS))]) if pick < 0.2 else str(number(rng, int(old[:18])))
    elif old in _SPELLINGS:
        new = rng.choice(_SPELLINGS)
    else:
        others = _tokens(donor.decode(errors="replace")) if pick < 0.5 else tokens
        new = rng.choice([token for token in others if _class_of(token) == _class_of(old) and token != old] or others)
    # A type stands in several places, which must agree for the mutant to get past the parser.
    if rng.random() < 0.3:
        return "".join([new if token == old else token for token in tokens]).encode()
    return "".join([*tokens[:at], new, *tokens[at + 1 :]]).encode()


@functools.lru_cache(maxsize=16)
def _tokens(source):
    return [part for token in _TOKEN.findall(source or " ") for part in _parts(token)]


def _parts(token):
    """`x3xf32` is the rest of a shape."""
    return re.findall(r"x|\d+|\w+", token) if re.match(r"x(\d|[fiub]\w*\d)", token) else [token]


def json_value(rng, root, words):
    """Change one value in a tree of dictionaries and lists, in place."""
    slots, queue = [], [root]
    for holder in queue:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            if not str(key).endswith(("initializer", "regularizer", "constraint")):  # which no reader looks at
                slots.append((holder, key))
                queue += [holder[key]] * isinstance(holder[key], dict | list)
    if not slots:
        return
    (holder, key), (other, other_key) = rng.choice(slots), rng.choice(slots)
    old, pick = holder[key], rng.random()
    if pick < 0.1:
        del holder[key]
    elif pick < 0.2:
        holder[key] = _copy(other[other_key])
    elif pick < 0.4 or old is None or isinstance(old, dict):
        holder[key] = rng.choice([None, True, "", [], {}, [old], [old, old], rng.choice(EDGES), rng.choice(REALS)])
    elif isinstance(old, bool):
        holder[key] = not old
    elif isinstance(old, int | float):
        holder[key] = number(rng, old) if isinstance(old, int) else rng.choice(REALS)
    elif isinstance(old, str):
        holder[key] = name(rng, old, words)
    elif old:
        rearranged(rng, old)


def _copy(value):
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
