"""Draws docs/images/layouts/*.svg from the layouts themselves."""

import colorsys
from pathlib import Path

import numpy as np

from tilefwk.layout.named import LayoutSpec

FOLDER = Path(__file__).parent / "images" / "layouts"
WIDTH, HEIGHT = 28, 16
BLOCKS = {"block_rows": 2, "block_cols": 4}
EXAMPLES = {
    "RowMajor": ([4, 6], {"ld": 8}),
    "ColumnMajor": ([4, 6], {"ld": 5}),
    "zN": ([18, 7], {"c0": 4}),
    "nZ": ([7, 18], {"c0": 4}),
    "zZ": ([18, 7], {"c0": 4}),
    "nN": ([7, 18], {"c0": 4}),
    "PaddingRowMajor": ([5, 7], BLOCKS),
    "PaddingColumnMajor": ([5, 7], BLOCKS),
    "NDC1HWC0": ([2, 6, 2, 1, 2], {"c0": 4}),
    "KDC1KHKWN1N0C0": ([3, 6, 2, 1, 1], {"c0": 4, "n0": 2}),
    "VectorLayout": ([6], {"stride": 2}),
    "ND": ([2, 4, 2], {}),
    "FRACTAL_NZ": ([2, 15, 3], {"c0": 2}),
    "NC1HWC0": ([2, 6, 2, 2], {"c0": 4}),
    "FRACTAL_Z": ([3, 6, 1, 2], {"c0": 4, "n0": 2}),
    "FRACTAL_Z_3D": ([3, 6, 1, 1, 2], {"c0": 4, "n0": 2}),
    "NC4HW4": ([2, 6, 2, 2], {}),
    "DimOrder": ([2, 3, 2, 2], {"dim_order": [0, 2, 3, 1]}),
}


def picture(name, shape, parameters):
    """Axis 1 runs across and the other axes down. Each cell shows its offset in storage."""
    spec = LayoutSpec.of(name, parameters)
    layout = spec.resolve(len(shape), width=2)
    extents = layout.storage_shape(shape)
    tops = [layout.positions(axis)[-1] for axis in range(len(shape))]
    padded = [extents[top] * layout.digits[top].unit for top in tops]
    across = min(1, len(shape) - 1)
    others = [extent for axis, extent in enumerate(padded) if axis != across]
    caption = f"{spec} of {shape}"
    cells = []
    for row, rest in enumerate(np.ndindex(*others)):
        for column in range(padded[across]):
            index = (*rest[:across], column, *rest[across:])
            offset = np.ravel_multi_index(layout.storage_index(index), extents)
            red, green, blue = colorsys.hls_to_rgb(0.75 * offset / np.prod(extents), 0.78, 0.7)
            is_data = all(np.less(index, shape))
            fill = f"rgb({red:.0%},{green:.0%},{blue:.0%})" if is_data else "#ddd"
            ink = "#000" if is_data else "#888"
            x, y = column * WIDTH, (row + 1) * HEIGHT + 4
            cells.append(
                f'<rect x="{x}" y="{y}" width="{WIDTH - 1}" height="{HEIGHT - 1}" fill="{fill}"/>'
                f'<text x="{x + 4}" y="{y + 11}" fill="{ink}">{offset}</text>'
            )
    width, height = max(padded[across] * WIDTH, 6 * len(caption)), y + HEIGHT
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="10">',
        f'<rect width="100%" height="100%" fill="#fff"/><text y="12">{caption}</text>',
        *cells,
        "</svg>\n",
    ])  # fmt: skip


def pictures():
    return {f"{name}.svg": picture(name, *example) for name, example in EXAMPLES.items()}


if __name__ == "__main__":
    for file, text in pictures().items():
        (FOLDER / file).write_text(text)
