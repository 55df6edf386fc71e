"""Writes TensorFlow graphs as text."""


def node(name, op, *inputs, device="", **attributes):
    fields = [f'name: "{name}" op: "{op}" device: "{device}"', *(f'input: "{x}"' for x in inputs)]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
    return f"node {{ {' '.join(fields)} }}\n"


def dims(shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def fed(name, dtype, *shape):
    return node(name, "Placeholder", dtype=f"type: DT_{dtype}", shape=f"shape {{ {dims(shape)} }}")


def ints(name, values, shape=None):
    content = (
        f"tensor_shape {{ {dims([len(values)] if shape is None else shape)} }} int_val: {values}"
    )
    return node(name, "Const", value=f"tensor {{ dtype: DT_INT32 {content} }}")


def strings(name, *values):
    content = f"tensor_shape {{ {dims([len(values)])} }} string_val: {list(values)}"
    return node(name, "Const", value=f"tensor {{ dtype: DT_STRING {content} }}")
