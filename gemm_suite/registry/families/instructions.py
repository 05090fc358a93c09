"""PTX prefixes that the entries share."""

FMA, MMA_SYNC, WGMMA = "fma.rn.f32", "mma.sync", "wgmma.mma_async"
CP_ASYNC, TMA = "cp.async.cg", "cp.async.bulk.tensor"
TMA_LOAD, TMA_STORE = f"{TMA}.2d.shared", f"{TMA}.2d.global"
VECTOR_LOAD, VECTOR_STORE = "ld.global.*v4", "st.global.v4"
