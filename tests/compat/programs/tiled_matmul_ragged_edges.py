"""A matrix product staged through local tiles is right when no side is a multiple of the tile."""

import dpctl.tensor as dpt
import numba_dpex as dpex
import numpy as np


def product_kernel(tile):
    tile_shape = (tile, tile)

    @dpex.kernel
    def product(lhs, rhs, out):
        r, c = dpex.get_global_id(0), dpex.get_global_id(1)
        tr, tc = dpex.get_local_id(0), dpex.get_local_id(1)
        depth = lhs.shape[1]
        lhs_tile = dpex.local.array(tile_shape, np.float32)
        rhs_tile = dpex.local.array(tile_shape, np.float32)
        row_exists = r < out.shape[0]
        col_exists = c < out.shape[1]
        acc = np.float32(0)
        for base in range(0, depth, tile):
            lhs_tile[tr, tc] = 0
            if row_exists and base + tc < depth:
                lhs_tile[tr, tc] = lhs[r, base + tc]
            rhs_tile[tr, tc] = 0
            if col_exists and base + tr < depth:
                rhs_tile[tr, tc] = rhs[base + tr, c]
            dpex.barrier(dpex.CLK_LOCAL_MEM_FENCE)
            for k in range(tile):
                acc += lhs_tile[tr, k] * rhs_tile[k, tc]
            dpex.barrier(dpex.CLK_LOCAL_MEM_FENCE)
        if row_exists and col_exists:
            out[r, c] = acc

    return product


rng = np.random.default_rng(1)
for tile, rows, depth, cols in [(2, 3, 7, 9), (4, 13, 6, 7), (8, 9, 19, 3)]:
    # Small whole numbers keep every float32 sum exact.
    a = rng.integers(-9, 10, (rows, depth)).astype(np.float32)
    b = rng.integers(-9, 10, (depth, cols)).astype(np.float32)
    out = dpt.full((rows, cols), np.nan, dtype=np.float32)
    padded = (-(-rows // tile) * tile, -(-cols // tile) * tile)
    product_kernel(tile)[padded, (tile, tile)](dpt.asarray(a), dpt.asarray(b), out)
    np.testing.assert_array_equal(dpt.asnumpy(out), a @ b, err_msg=f"tile {tile}")
