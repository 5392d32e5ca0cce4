"""Prints, as the JSON of a pystack.Opcodes, the numbers that this Python gives its instructions."""

import dis
import json
import re
import sys

truth = r"(INSTRUMENTED_)?(POP_)?JUMP_(FORWARD_|BACKWARD_)?IF_(TRUE|FALSE)(_OR_POP)?|UNARY_NOT"
patterns = {
    "Call": r"(INSTRUMENTED_|PRE)?CALL(?!_INTRINSIC).*",
    "Attribute": r"LOAD_(ATTR|METHOD).*",
    "Global": r"LOAD_GLOBAL.*",
    "Name": r"LOAD_NAME",
    "Null": r"PUSH_NULL",
    "Extended": r"EXTENDED_ARG.*",
    "Converts": r"FORMAT_.*|BINARY_MODULO|" + ("TO_BOOL" if sys.version_info >= (3, 13) else truth),
    "Subscript": r"(BINARY|STORE)_SUBSCR(_ADAPTIVE)?",
    "Binary": r"BINARY_OP(_ADAPTIVE)?",
    "Compare": r"COMPARE_OP" if sys.version_info >= (3, 13) else "",
}
real = sorted((n, name) for name, n in getattr(dis, "_all_opmap", dis.opmap).items() if n < 256)
found = {kind: [n for n, name in real if re.fullmatch(pattern, name)] for kind, pattern in patterns.items()}
print(json.dumps({kind: numbers for kind, numbers in found.items() if numbers}))
