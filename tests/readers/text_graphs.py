"""GraphDefs written as text, for what TensorFlow would not make."""


def text_graph(folder, *nodes, library=""):
    (folder / "graph.pbtxt").write_text("\n".join([*nodes, f"library {{ {library} }}", "versions { producer: 1000 }"]))
    return folder / "graph.pbtxt"


def node(name, op, *inputs, field="node", **attributes):
    """A node as text. Each attribute is the text of its value, such as `type: DT_FLOAT`."""
    parts = [f"input: '{each}'" for each in inputs]
    parts += [f"attr {{ key: '{key}' value {{ {value} }} }}" for key, value in attributes.items()]
    return f"{field} {{ name: '{name}' op: '{op}' {' '.join(parts)} }}"


def one_to_one(name, *nodes, result, signature=""):
    arguments = "input_arg { name: 'a' type: DT_FLOAT } output_arg { name: 'b' type: DT_FLOAT }"
    returned = f"ret {{ key: 'b' value: '{result}' }}"
    return f"function {{ signature {{ name: '{name}' {arguments} {signature} }} {' '.join(nodes)} {returned} }}"


FLOAT = "type: DT_FLOAT"
X = node("x", "Placeholder", dtype=FLOAT, shape="shape { dim { size: 2 } }")
