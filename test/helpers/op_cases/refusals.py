"""What TensorFlow itself refuses of each case, as patterns for its messages."""

# A scatter takes a vector of indices as that many indices, where a gather takes it as one.
ONE_INDEX = [
    r"must be at least rank 1 but is rank 0 for .* = (ScatterNd|TensorScatter\w+)\[",
    r"Dimensions \[\d,\d\) of (indices|input)\[.* must match dimensions \[\d,\d\) of updates",
]

REFUSALS = {
    "bias": [r"must be at least rank 3 but is rank 2 for .* = BiasAdd\[\S+ data_format=\"NCHW\""],
    # `TruncateMod` lacks the narrow integers.
    "division": [r"has DataType (int16|uint8) not in list of allowed values: int32, int64, bf"],
    "gather_nd": ONE_INDEX,
    # The gradient of `Prod` needs its axes as int32.
    "reduction": [r"'DynamicStitch' Op have types \[int64, int64\] that do not match"],
    "scatter_nd": ONE_INDEX,
    "steps": [r"No OpKernel was registered to support Op 'Rint' .* \[T=DT_(HALF|BFLOAT16)\]"],
}
