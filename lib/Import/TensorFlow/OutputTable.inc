// scripts/write_tensorflow_outputs.py generates this file. Outputs.cpp explains its form.
{"A AdjustContrast AudioSpectrogram B BoostedTreesAggregateStats BoostedTreesMakeStatsSummary "
 "BoostedTreesPredict CropAndResize CropAndResizeGradBoxes EditDistance ExtractGlimpse "
 "ExtractGlimpseV2 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient "
 "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel FloatOutput "
 "KmeansPlusPlusInitialization KthOrderStatistic LoadAndRemapMatrix MakeUnique Mfcc ResizeArea "
 "ResizeBicubic ResizeBilinear RetrieveTPUEmbeddingStochasticGradientDescentParameters "
 "RiscRandomUniform ScaleAndTranslate Simple SparseMatMul TPUEmbeddingActivations "
 "TensorArrayScatter TensorArrayScatterV2 TensorArrayScatterV3 TensorArraySplit "
 "TensorArraySplitV2 TensorArraySplitV3 TensorArrayUnpack TensorArrayWrite TensorArrayWriteV2 "
 "TensorArrayWriteV3 TwoFloatInputsFloatOutput XlaSparseCoreSgd "
 "XlaSparseDenseMatmulGradWithSgdAndCsrInput XlaSparseDenseMatmulGradWithSgdAndStaticBufferSize "
 "XlaSparseDenseMatmulWithStaticBufferSize", "1"},
{"Abs AccumulateNV2 Acos Acosh Add AddN AddV2 AllToAll ApplyAdaMax ApplyAdadelta ApplyAdagrad "
 "ApplyAdagradDA ApplyAdagradV2 ApplyAdam ApplyAddSign ApplyCenteredRMSProp ApplyFtrl ApplyFtrlV2 "
 "ApplyGradientDescent ApplyMomentum ApplyPowerSign ApplyProximalAdagrad "
 "ApplyProximalGradientDescent ApplyRMSProp Asin Asinh Assign AssignAdd AssignSub Atan Atan2 "
 "Atanh AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad BandedTriangularSolve BatchCholesky "
 "BatchCholeskyGrad BatchMatMul BatchMatMulV2 BatchMatrixBandPart BatchMatrixDeterminant "
 "BatchMatrixDiag BatchMatrixDiagPart BatchMatrixInverse BatchMatrixSetDiag BatchMatrixSolve "
 "BatchMatrixSolveLs BatchMatrixTriangularSolve BatchNormWithGlobalNormalization "
 "BatchSelfAdjointEig BatchToSpace BatchToSpaceND BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 "
 "BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Betainc BiasAdd BiasAddGrad "
 "BiasAddV1 Binary Bincount BitwiseAnd BitwiseOr BitwiseXor BroadcastTo Ceil CheckNumerics "
 "CheckNumericsV2 CheckPinned Cholesky CholeskyGrad ClipByValue CollectiveAllToAllV2 "
 "CollectiveAllToAllV3 CollectiveBcastRecv CollectiveBcastRecvV2 CollectiveBcastSend "
 "CollectiveBcastSendV2 CollectiveGather CollectiveGatherV2 CollectivePermute CollectiveReduce "
 "CollectiveReduceScatterV2 CollectiveReduceV2 CollectiveReduceV3 Concat ConcatV2 "
 "ConjugateTranspose Conv Conv2D Conv2DBackpropFilter Conv2DBackpropFilterV2 Conv2DBackpropInput "
 "Conv2DBackpropInputV2 Conv3D Conv3DBackpropFilter Conv3DBackpropFilterV2 Conv3DBackpropInput "
 "Conv3DBackpropInputV2 Copy CopyHost CopyOp CopyToMesh CopyToMeshGrad Cos Cosh CountUpTo "
 "CropAndResizeGradImage Cross CrossReplicaSum CudnnRNNCanonicalToParams "
 "CudnnRNNCanonicalToParamsV2 Cumprod Cumsum CumulativeLogsumexp DTensorAllGather "
 "DTensorAllReduce DTensorAllScatter DTensorAllToAll DTensorReduceScatter Dawsn "
 "DebugGradientIdentity DebugGradientRefIdentity DebugIdentity DebugIdentityV2 DebugIdentityV3 "
 "DeepCopy DenseBincount DepthToSpace DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter "
 "DepthwiseConv2dNativeBackpropInput DestroyTemporaryVariable Diag DiagPart Digamma Dilation2D "
 "Dilation2DBackpropFilter Dilation2DBackpropInput Div DivNoNan DynamicStitch Einsum Elu EluGrad "
 "EnsureShape Enter Erf Erfc Erfinv EuclideanNorm Exit Exp ExpandDims Expint Expm1 "
 "ExtractImagePatches ExtractVolumePatches Fill Floor FloorDiv FloorMod FractionalAvgPoolGrad "
 "FractionalMaxPoolGrad FresnelCos FresnelSin FusedPadConv2D FusedResizeAndPadConv2D "
 "GuaranteeConst Identity Igamma IgammaGradA Igammac InplaceAdd InplaceSub InplaceUpdate Inv "
 "InvGrad Invert L2Loss LeftShift Lgamma LinSpace Log Log1p LogSoftmax MatMul MatrixBandPart "
 "MatrixDeterminant MatrixDiag MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2 "
 "MatrixDiagV3 MatrixExponential MatrixInverse MatrixLogarithm MatrixSetDiag MatrixSetDiagV2 "
 "MatrixSetDiagV3 MatrixSolve MatrixSolveLs MatrixSquareRoot MatrixTriangularSolve Max MaxPool3D "
 "MaxPool3DGradGrad MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradGradWithArgmax "
 "MaxPoolGradWithArgmax Maximum Mean Min Minimum MirrorPad MirrorPadGrad Mod Mul MulNoNan "
 "NcclAllReduce NcclBroadcast NcclReduce Ndtri Neg NextIteration NthElement OneHot OnesLike OutT "
 "Pack Pad PadV2 ParallelConcat ParallelDynamicStitch Polygamma Polymorphic PolymorphicOut Pow "
 "PreventGradient Print Prod QuantizeAndDequantize QuantizeAndDequantizeV2 "
 "QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 RaggedBincount RaggedTensorToTensor RandomCrop "
 "RandomGamma RandomGammaGrad RandomShuffle RealDiv Reciprocal ReciprocalGrad RefEnter RefExit "
 "RefIdentity RefNextIteration RefOut RefSelect Relayout RelayoutLike Relu Relu6 Relu6Grad "
 "ReluGrad Reshape ResizeBicubicGrad ResizeBilinearGrad ResizeNearestNeighbor "
 "ResizeNearestNeighborGrad ResourceCountUpTo Restrict Reverse ReverseSequence ReverseV2 "
 "RightShift Rint RiscAbs RiscAdd RiscBinaryArithmetic RiscBroadcast RiscCeil RiscCholesky "
 "RiscConcat RiscConv RiscCos RiscDiv RiscDot RiscExp RiscFloor RiscLog RiscMax RiscMin RiscMul "
 "RiscNeg RiscPad RiscPool RiscPow RiscReduce RiscRem RiscReshape RiscReverse RiscScatter "
 "RiscSign RiscSlice RiscSort RiscSqueeze RiscSub RiscTranspose RiscTriangularSolve RiscUnary "
 "Roll Round Rsqrt RsqrtGrad ScaleAndTranslateGrad ScatterAdd ScatterDiv ScatterMax ScatterMin "
 "ScatterMul ScatterNd ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdNonAliasingAdd "
 "ScatterNdSub ScatterNdUpdate ScatterSub ScatterUpdate SegmentMax SegmentMaxV2 SegmentMean "
 "SegmentMin SegmentMinV2 SegmentProd SegmentProdV2 SegmentSum SegmentSumV2 Select SelectV2 "
 "SelfAdjointEig Selu SeluGrad Sigmoid SigmoidGrad Sign Sin Sinh SleepIdentityOp Slice Snapshot "
 "Softmax Softplus SoftplusGrad Softsign SoftsignGrad SpaceToBatch SpaceToBatchND SpaceToDepth "
 "SparseApplyAdadelta SparseApplyAdagrad SparseApplyAdagradDA SparseApplyAdagradV2 "
 "SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2 SparseApplyMomentum "
 "SparseApplyProximalAdagrad SparseApplyProximalGradientDescent SparseApplyRMSProp SparseBincount "
 "SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul SparseMatrixMatMul SparseReduceMax "
 "SparseReduceSum SparseSegmentMean SparseSegmentMeanGrad SparseSegmentMeanWithNumSegments "
 "SparseSegmentSqrtN SparseSegmentSqrtNGrad SparseSegmentSqrtNWithNumSegments SparseSegmentSum "
 "SparseSegmentSumGrad SparseSegmentSumWithNumSegments SparseSliceGrad SparseSoftmax "
 "SparseTensorDenseAdd SparseTensorDenseMatMul SparseToDense Spence Sqrt SqrtGrad Square "
 "SquaredDifference Squeeze StackPush StackPushV2 StatelessShuffle StopGradient StridedSlice "
 "StridedSliceAssign StridedSliceGrad Sub Sum TPUPartitionedInput TPUPartitionedInputV2 "
 "TPUReplicatedInput Tan Tanh TanhGrad TensorScatterAdd TensorScatterMax TensorScatterMin "
 "TensorScatterSub TensorScatterUpdate TensorStridedSliceUpdate TestAttr Tile TileGrad Transpose "
 "TridiagonalMatMul TridiagonalSolve TruncateDiv TruncateMod Unary Unbatch UnbatchGrad "
 "UniformQuantizedAdd UniformQuantizedClipByValue UnsortedSegmentMax UnsortedSegmentMin "
 "UnsortedSegmentProd UnsortedSegmentSum Xdivy XlaAllReduce XlaClusterOutput XlaConcatND XlaConv "
 "XlaDot XlaDynamicSlice XlaDynamicUpdateSlice XlaEinsum XlaGather XlaPad XlaReduce "
 "XlaReducePrecision XlaReduceScatter XlaReduceWindow XlaRemoveDynamicDimensionSize XlaScatter "
 "XlaSelectAndScatter XlaSetDynamicDimensionSize XlaSharding XlaSort XlaSpmdFullToShardShape "
 "XlaSpmdShardToFullShape Xlog1py Xlogy ZerosLike Zeta", "T"},
{"AccumulatorNumAccumulated BarrierIncompleteSize BarrierReadySize Bucketize ComputeDedupDataSize "
 "ComputeDedupDataSizeV2 ComputeDedupDataTupleMask ComputeDedupDataTupleMaskV2 "
 "ConfigureAndInitializeGlobalTPU DeviceIndex GetTpuTaskId GraphDefVersion IntInputIntOutput "
 "IntOutput MapIncompleteSize MapSize NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 "
 "NonMaxSuppressionWithOverlaps OpWithDefaultAttr OrderedMapIncompleteSize OrderedMapSize "
 "QueueSize QueueSizeV2 Rank RefInputFloatInputIntOutput RefOutput RequiresOlderGraphVersion "
 "ResourceAccumulatorNumAccumulated SetSize SparseMatrixNNZ SparseMatrixOrderingAMD StageSize "
 "StatelessRandomGetAlg StringLength TPUOrdinalSelector TPURoundRobin TensorArraySize "
 "TensorArraySizeV2 TensorArraySizeV3 TensorListLength TensorMapSize TwoFloatInputsIntOutput "
 "UnicodeScript XlaReplicaId XlaSetBound", "3"},
{"AccumulatorTakeGradient Const Empty FakeParam GetSessionTensor HostConst "
 "ImageProjectiveTransformV2 ImageProjectiveTransformV3 ImmutableConst InfeedDequeue "
 "OutfeedDequeue OutfeedDequeueV2 ParameterizedTruncatedNormal Placeholder PlaceholderV2 "
 "PlaceholderWithDefault RandomIndexShuffle RandomPoisson RandomStandardNormal RandomUniform "
 "ReadVariableOp ResourceAccumulatorTakeGradient ResourceGather ResourceGatherNd "
 "StatelessParameterizedTruncatedNormal StatelessRandomGammaV2 StatelessRandomGammaV3 "
 "StatelessRandomPoisson StatelessRandomUniformInt StatelessRandomUniformIntV2 TPUDummyInput "
 "TemporaryVariable TensorArrayGather TensorArrayGatherV2 TensorArrayGatherV3 TensorArrayPack "
 "TensorArrayRead TensorArrayReadV2 TensorArrayReadV3 TruncatedNormal Variable VariableV2 "
 "XlaCustomCall XlaRecv XlaSparseGradientsStack", "dtype"},
{"AddManySparseToTensorsMap AddSparseToTensorsMap ComputeBatchSize DatasetCardinality "
 "DebugNanCount ExperimentalDatasetCardinality GetDeadline GlobalIterId Int64Output IntAttr "
 "KMC2ChainInitialization LookupTableSize LookupTableSizeV2 MultiDeviceIteratorInit "
 "ReaderNumRecordsProduced ReaderNumRecordsProducedV2 ReaderNumWorkUnitsCompleted "
 "ReaderNumWorkUnitsCompletedV2 RegisterDataset RngReadAndSkip SdcaFprint StringToHashBucket "
 "StringToHashBucketFast StringToHashBucketStrong Where", "9"},
{"AdjustContrastv2 AdjustHue AdjustSaturation DrawBoundingBoxes DrawBoundingBoxesV2 HSVToRGB LRN "
 "LRNGrad LeakyRelu LeakyReluGrad MaxPool MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 MaxPoolV2 "
 "NextAfter RGBToHSV XlaSparseDenseMatmulWithCsrInput", "T=1"},
{"All Any ApproximateEqual BoostedTreesCenterBias Equal Greater GreaterEqual InTopK InTopKV2 "
 "IsBoostedTreesEnsembleInitialized IsBoostedTreesQuantileStreamResourceInitialized IsFinite "
 "IsInf IsNan IsResourceHandleRefCounting IsTPUEmbeddingInitialized IsTensorFloat32Enabled "
 "IsVariableInitialized Less LessEqual LogicalAnd LogicalNot LogicalOr LoopCond NotEqual "
 "OptionalHasValue QueueIsClosed QueueIsClosedV2 RegexFullMatch ResourceInitializedOp "
 "RiscBinaryComparison RiscIsFinite RiscLogicalAnd RiscLogicalNot RiscLogicalOr ShutdownTPUSystem "
 "StaticRegexFullMatch TensorMapHasKey ToBool VarIsInitializedOp", "10"},
{"AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
 "LogUniformCandidateSampler ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler", "sampled_candidates:9 true_expected_count:1 sampled_expected_count:1"},
{"Angle ComplexAbs Imag Real RiscImag RiscReal", "Tout=1"},
{"AnonymousHashTable AnonymousIterator AnonymousIteratorV3 AnonymousMultiDeviceIteratorV3 "
 "AnonymousMutableDenseHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors "
 "BoostedTreesEnsembleResourceHandleOp BoostedTreesQuantileStreamResourceHandleOp "
 "CollectiveInitializeCommunicator DummyIterationCounter DummyMemoryCache DummySeedGenerator "
 "ExperimentalStatsAggregatorHandle ExperimentalThreadPoolHandle FIFOQueueV2 "
 "FixedLengthRecordReaderV2 GetSessionHandleV2 HashTableV2 IdentityReaderV2 Iterator "
 "IteratorFromStringHandle IteratorFromStringHandleV2 IteratorV2 MakeWeakResourceHandle "
 "MultiDeviceIterator MultiDeviceIteratorFromStringHandle MutableDenseHashTableV2 "
 "MutableHashTableOfTensorsV2 MutableHashTableV2 MutexV2 OneShotIterator PaddingFIFOQueueV2 "
 "PriorityQueueV2 RandomShuffleQueueV2 ResourceConditionalAccumulator RpcServer StackV2 "
 "StatsAggregatorHandle StatsAggregatorHandleV2 StubResourceHandleOp SummaryWriter "
 "TFRecordReaderV2 TextLineReaderV2 ThreadPoolHandle VarHandleOp WholeFileReaderV2", "20"},
{"AnonymousIteratorV2 AnonymousMemoryCache AnonymousMultiDeviceIterator "
 "AnonymousRandomSeedGenerator AnonymousSeedGenerator", "handle:20 deleter:21"},
{"ApproxTopK TopK", "values:T indices:3"},
{"ArgMax ArgMin", "output_type=9"},
{"AsString AudioSummary AudioSummaryV2 Barrier BoostedTreesExampleDebugOutputs "
 "CollateTPUEmbeddingMemory ConditionalAccumulator ConfigureDistributedTPU "
 "ConfigureTPUEmbeddingHost ConfigureTPUEmbeddingMemory DatasetToGraph DatasetToGraphV2 "
 "DecodeBase64 DecodeCompressed DecodeJSONExample DevicePlacementOp DtypeWithDefaultOp "
 "EncodeBase64 EncodeJpeg EncodeJpegVariableQuality EncodePng EncodeProto EncodeWav "
 "ExecuteTPUEmbeddingPartitioner ExperimentalIteratorGetDevice ExperimentalStatsAggregatorSummary "
 "FIFOQueue Fact FakeQueue FixedLengthRecordReader GetOptions GetSessionHandle HashTable "
 "HistogramSummary IdentityReader ImageSummary IteratorGetDevice IteratorGetModelProto "
 "IteratorToStringHandle KernelLabel KernelLabelRequired LMDBReader MatchingFiles MergeSummary "
 "MultiDeviceIteratorToStringHandle MutableDenseHashTable MutableHashTable "
 "MutableHashTableOfTensors PaddingFIFOQueue PriorityQueue RandomShuffleQueue ReadFile "
 "ReaderSerializeState ReaderSerializeStateV2 RecordInput ReduceJoin RegexReplace "
 "RegisterDatasetV2 ScalarSummary SerializeTensor ShardedFilename ShardedFilespec "
 "SparseConditionalAccumulator Stack StaticRegexReplace StatsAggregatorSummary StringFormat "
 "StringJoin StringLower StringStrip StringUpper Substr TFRecordReader TPUCompilationResult "
 "TensorArray TensorArrayGrad TensorArrayGradV2 TensorArrayV2 TensorSummary TensorSummaryV2 "
 "TextLineReader UnicodeEncode UnicodeTranscode UnsortedSegmentJoin WholeFileReader "
 "WorkerHeartbeat", "7"},
{"AssertCardinalityDataset AssertNextDataset AssertPrevDataset AutoShardDataset BatchDataset "
 "BatchDatasetV2 BytesProducedStatsDataset CSVDataset CSVDatasetV2 CacheDataset CacheDatasetV2 "
 "ChooseFastestBranchDataset ChooseFastestDataset CompositeTensorVariantFromComponents "
 "CompressElement ConcatenateDataset DataServiceDataset DataServiceDatasetV2 DataServiceDatasetV3 "
 "DataServiceDatasetV4 DatasetFromGraph DenseToCSRSparseMatrix DenseToSparseBatchDataset "
 "DirectedInterleaveDataset EmptyTensorList EmptyTensorMap ExperimentalAssertNextDataset "
 "ExperimentalAutoShardDataset ExperimentalBytesProducedStatsDataset ExperimentalCSVDataset "
 "ExperimentalChooseFastestDataset ExperimentalDenseToSparseBatchDataset "
 "ExperimentalDirectedInterleaveDataset ExperimentalGroupByReducerDataset "
 "ExperimentalGroupByWindowDataset ExperimentalIgnoreErrorsDataset ExperimentalLMDBDataset "
 "ExperimentalLatencyStatsDataset ExperimentalMapAndBatchDataset ExperimentalMapDataset "
 "ExperimentalMatchingFilesDataset ExperimentalMaxIntraOpParallelismDataset "
 "ExperimentalNonSerializableDataset ExperimentalParallelInterleaveDataset "
 "ExperimentalParseExampleDataset ExperimentalPrivateThreadPoolDataset ExperimentalRandomDataset "
 "ExperimentalRebatchDataset ExperimentalScanDataset ExperimentalSetStatsAggregatorDataset "
 "ExperimentalSleepDataset ExperimentalSlidingWindowDataset ExperimentalSqlDataset "
 "ExperimentalTakeWhileDataset ExperimentalThreadPoolDataset ExperimentalUnbatchDataset "
 "ExperimentalUniqueDataset FilterByLastComponentDataset FilterDataset FinalizeDataset "
 "FixedLengthRecordDataset FixedLengthRecordDatasetV2 FlatMapDataset GeneratorDataset "
 "GlobalShuffleDataset GroupByReducerDataset GroupByWindowDataset IgnoreErrorsDataset "
 "IndexFlatMapDataset InterleaveDataset IteratorGetNextAsOptional LMDBDataset LatencyStatsDataset "
 "LegacyParallelInterleaveDatasetV2 ListDataset ListSnapshotChunksDataset LoadDataset "
 "MapAndBatchDataset MapDataset MatchingFilesDataset MaxIntraOpParallelismDataset MergeDedupData "
 "ModelDataset MutexLock NonSerializableDataset OptimizeDataset OptimizeDatasetV2 "
 "OptionalFromValue OptionalNone OptionsDataset PaddedBatchDataset PaddedBatchDatasetV2 "
 "ParallelBatchDataset ParallelFilterDataset ParallelInterleaveDataset "
 "ParallelInterleaveDatasetV2 ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4 "
 "ParallelMapDataset ParallelMapDatasetV2 ParseExampleDataset ParseExampleDatasetV2 "
 "PrefetchDataset Prelinearize PrelinearizeTuple PrivateThreadPoolDataset RaggedTensorToVariant "
 "RandomDataset RandomDatasetV2 RangeDataset RebatchDataset RebatchDatasetV2 RepeatDataset "
 "RewriteDataset SamplingDataset SaveDatasetV2 ScanDataset SerializeIterator "
 "SetStatsAggregatorDataset ShardDataset ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2 "
 "ShuffleDataset ShuffleDatasetV2 ShuffleDatasetV3 SkipDataset SleepDataset SlidingWindowDataset "
 "SnapshotChunkDataset SnapshotDataset SnapshotDatasetReader SnapshotDatasetV2 "
 "SnapshotNestedDatasetReader SparseMatrixAdd SparseMatrixMul SparseMatrixSoftmax "
 "SparseMatrixSoftmaxGrad SparseMatrixSparseCholesky SparseMatrixSparseMatMul "
 "SparseMatrixTranspose SparseMatrixZeros SparseTensorSliceDataset SparseTensorToCSRSparseMatrix "
 "SqlDataset TFRecordDataset TFRecordDatasetV2 TakeDataset TakeWhileDataset TensorDataset "
 "TensorListConcatLists TensorListFromTensor TensorListPushBack TensorListPushBackBatch "
 "TensorListReserve TensorListResize TensorListScatter TensorListScatterIntoExistingList "
 "TensorListScatterV2 TensorListSetItem TensorListSplit TensorMapErase TensorMapInsert "
 "TensorSliceDataset TextLineDataset ThreadPoolDataset UnbatchDataset UniqueDataset "
 "UnwrapDatasetVariant WeightedFlatMapDataset WindowDataset WindowOp WrapDatasetVariant "
 "XlaRecvTPUEmbeddingDeduplicationData XlaRecvTPUEmbeddingDeduplicationDataV2 ZipDataset", "21"},
{"AudioMicrofrontend", "out_type=17"},
{"BarrierTakeMany", "indices:9 keys:7 values:[component_types]"},
{"Batch", "batched_tensors:[T] batch_index:9 id:9"},
{"BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D", "8"},
{"BatchFunction Case EagerPyFunc If PartitionedCall PyFunc PyFuncStateless RemoteCall RpcGetValue "
 "StatefulPartitionedCall StatelessCase StatelessIf SymbolicGradient TPUPartitionedCall "
 "XlaCallModule XlaIf", "[Tout]"},
{"BatchMatMulV3 LookupTableFind LookupTableFindV2 RandomUniformInt StochasticCastToInt "
 "UniformDequantize UniformQuantize UniformQuantizedConvolution UniformQuantizedConvolutionHybrid "
 "UniformQuantizedDot UniformQuantizedDotHybrid UniformRequantize", "Tout"},
{"BatchNormWithGlobalNormalizationGrad", "dx:T dm:T dv:T db:T dg:T"},
{"BatchSelfAdjointEigV2 SelfAdjointEigV2", "e:T v:T"},
{"BatchSvd Svd XlaSvd", "s:T u:T v:T"},
{"Bitcast CSRSparseMatrixToDense", "type"},
{"BlockLSTM BlockLSTMV2 LSTMBlockCell", "i:T cs:T f:T o:T ci:T co:T h:T"},
{"BlockLSTMGrad BlockLSTMGradV2", "x_grad:T cs_prev_grad:T h_prev_grad:T w_grad:T wci_grad:T wcf_grad:T wco_grad:T b_grad:T"},
{"BoostedTreesBucketize", "num_features*3"},
{"BoostedTreesCalculateBestFeatureSplit BoostedTreesSparseCalculateBestFeatureSplit", "node_ids:3 gains:1 feature_dimensions:3 thresholds:3 left_node_contribs:1 right_node_contribs:1 split_with_default_directions:7"},
{"BoostedTreesCalculateBestFeatureSplitV2", "node_ids:3 gains:1 feature_ids:3 feature_dimensions:3 thresholds:3 left_node_contribs:1 right_node_contribs:1 split_with_default_directions:7"},
{"BoostedTreesCalculateBestGainsPerFeature", "node_ids_list:num_features*3 gains_list:num_features*1 thresholds_list:num_features*3 left_node_contribs_list:num_features*1 right_node_contribs_list:num_features*1"},
{"BoostedTreesFlushQuantileSummaries BoostedTreesMakeQuantileSummaries "
 "BoostedTreesQuantileStreamResourceGetBucketBoundaries", "num_features*1"},
{"BoostedTreesGetEnsembleStates", "stamp_token:9 num_trees:3 num_finalized_trees:3 num_attempted_layers:3 last_layer_nodes_range:3"},
{"BoostedTreesSerializeEnsemble", "stamp_token:9 tree_ensemble_serialized:7"},
{"BoostedTreesSparseAggregateStats", "stats_summary_indices:3 stats_summary_values:1 stats_summary_shape:3"},
{"BoostedTreesTrainingPredict", "partial_logits:1 tree_ids:3 node_ids:3"},
{"BroadcastArgs DataFormatDimMap DataFormatVecPermute InvertPermutation", "T=3"},
{"BroadcastGradientArgs", "r0:T=3 r1:T=3"},
{"CSRSparseMatrixComponents", "row_ptrs:3 col_inds:3 values:type"},
{"CSRSparseMatrixToSparseTensor", "indices:9 values:type dense_shape:9"},
{"CTCBeamSearchDecoder", "decoded_indices:top_paths*9 decoded_values:top_paths*9 decoded_shape:top_paths*9 log_probability:T=1"},
{"CTCGreedyDecoder", "decoded_indices:9 decoded_values:9 decoded_shape:9 log_probability:T=1"},
{"CTCLoss", "loss:T=1 gradient:T=1"},
{"CTCLossV2", "loss:1 gradient:1"},
{"Cast RiscBitcast RiscCast RiscCondition", "DstT"},
{"CollectiveAssignGroupV2", "group_size:3 group_key:3"},
{"CombinedNonMaxSuppression", "nmsed_boxes:1 nmsed_scores:1 nmsed_classes:1 valid_detections:3"},
{"Complex", "Tout=8"},
{"ComplexStruct", "a:n_a*3 b:n_b*9 c:[t_c]"},
{"CompositeTensorVariantToComponents", "[Tcomponents]"},
{"ComputeAccidentalHits", "indices:3 ids:9 weights:1"},
{"ConcatOffset", "N*shape_type=3"},
{"Conj", "T=8"},
{"ConvertToCooTensor", "row_ids:3 col_ids:3 gains:1"},
{"ConvertToListOfSparseCoreCooTensors", "row_ids_list:num_sc_per_chip*3 col_ids_list:num_sc_per_chip*3 gains_list:num_sc_per_chip*1"},
{"ConvertToSparseCoreCsrWrappedCooTensor", "row_pointers:3 sorted_sample_ids:3 sorted_token_ids:3 sorted_gains:1 row_pointers_unpadded_size:3 ids_unpadded_size:3 num_minibatches_per_sc:3"},
{"CudnnRNN", "output:T output_h:T output_c:T reserve_space:T"},
{"CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3", "input_backprop:T input_h_backprop:T input_c_backprop:T params_backprop:T"},
{"CudnnRNNParamsSize", "S"},
{"CudnnRNNParamsToCanonical", "weights:num_params*T biases:num_params*T"},
{"CudnnRNNParamsToCanonicalV2", "weights:num_params_weights*T biases:num_params_biases*T"},
{"CudnnRNNV2 CudnnRNNV3", "output:T output_h:T output_c:T reserve_space:T host_reserved:6"},
{"CustomAggregator", "output:1 min:1 max:1 histogram:9"},
{"DTensorRestoreV2 InfeedDequeueTuple MapPeek MapUnstage OrderedMapPeek OrderedMapUnstage "
 "OutfeedDequeueTuple OutfeedDequeueTupleV2 RestoreV2 StagePeek Unstage", "[dtypes]"},
{"DatasetFingerprint", "23"},
{"DatasetToSingleElement GetElementAtIndex IteratorGetNext IteratorGetNextSync MapDefun "
 "MultiDeviceIteratorGetNextFromShard OptionalGetValue ReduceDataset UncompressElement", "[output_types]"},
{"DebugNumericSummary Timestamp", "2"},
{"DebugNumericSummaryV2", "output_dtype=1"},
{"DecodeAndCropJpeg DecodeBmp DecodeGif DecodeJpeg Fingerprint PopulationCount", "4"},
{"DecodeCSV", "[OUT_TYPE]"},
{"DecodeImage DecodeJxl DecodePng DecodeWebP", "dtype=4"},
{"DecodePaddedRaw DecodeRaw ParseTensor", "out_type"},
{"DecodeProtoV2", "sizes:3 values:[output_types]"},
{"DecodeWav", "audio:1 sample_rate:3"},
{"DenseCountSparseOutput RaggedCountSparseOutput SparseCountSparseOutput", "output_indices:9 output_values:output_type output_dense_shape:9"},
{"DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation", "result_indices:9 result_values:T result_shape:9"},
{"Dequantize SobolSample StatefulStandardNormal StatefulStandardNormalV2 StatefulTruncatedNormal "
 "StatefulUniform StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomUniform "
 "StatelessRandomUniformV2 StatelessTruncatedNormal StatelessTruncatedNormalV2", "dtype=1"},
{"DeserializeManySparse DeserializeSparse TakeManySparseFromTensorsMap", "sparse_indices:9 sparse_values:dtype sparse_shape:9"},
{"DynamicPartition", "num_partitions*T"},
{"Eig", "e:Tout v:Tout"},
{"ExtractJpegShape", "output_type=3"},
{"FFT FFT2D FFT3D FFTND IFFT IFFT2D IFFT3D IFFTND RFFT RFFT2D RFFT3D RFFTND RiscFft", "Tcomplex=8"},
{"FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient", "backprops_wrt_input:1 backprop_wrt_min:1 backprop_wrt_max:1"},
{"FinalizeTPUEmbeddingV2", "embedding_partitions:7 hbm_buffers_config:7"},
{"FiveFloatOutputs", "a:1 b:1 c:1 d:1 e:1"},
{"FloatOutputStringOutput", "a:1 b:7"},
{"Foo1 Foo2 Foo3", "d:1 e:3"},
{"For IdentityN ListOutput OutTypeList RiscWhile StatelessWhile "
 "TPUAnnotateTensorsWithDynamicShape TPUCopyWithDynamicShape While XlaOptimizationBarrier "
 "XlaVariadicReduceV2 XlaVariadicSort XlaWhile", "[T]"},
{"FractionalAvgPool FractionalMaxPool", "output:T row_pooling_sequence:9 col_pooling_sequence:9"},
{"FusedBatchNorm", "y:T batch_mean:T batch_variance:T reserve_space_1:T reserve_space_2:T"},
{"FusedBatchNormGrad", "x_backprop:T scale_backprop:T offset_backprop:T reserve_space_3:T reserve_space_4:T"},
{"FusedBatchNormGradV2", "x_backprop:T scale_backprop:U offset_backprop:U reserve_space_3:U reserve_space_4:U"},
{"FusedBatchNormGradV3", "x_backprop:T scale_backprop:U offset_backprop:U reserve_space_4:U reserve_space_5:U"},
{"FusedBatchNormV2", "y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U"},
{"FusedBatchNormV3", "y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U reserve_space_3:U"},
{"GRUBlockCell", "r:T u:T c:T h:T"},
{"GRUBlockCellGrad", "d_x:T d_h_prev:T d_c_bar:T d_r_bar_u_bar:T"},
{"Gather GatherNd GatherV2 RiscGather", "Tparams"},
{"GenerateBoundingBoxProposals", "rois:1 roi_probabilities:1"},
{"GenerateVocabRemapping", "remapping:9 num_present:3"},
{"GetMinibatchSplitsWithPhysicalReplica", "sorted_row_ids:3 sorted_col_ids:3 sorted_gains:1 splits:9 id_counts:3 max_ids:3 max_uniques:3"},
{"GetMinibatchesInCsrWithPhysicalReplica", "row_pointers:3 sorted_sample_ids:3 sorted_token_ids:3 sorted_gains:1 row_pointers_unpadded_size:3 ids_unpadded_size:3 num_minibatches_per_physical_sparse_core:3"},
{"GetStatsFromListOfSparseCoreCooTensors", "max_ids_per_sparse_core:3 max_unique_ids_per_sparse_core:3"},
{"HistogramFixedWidth", "dtype=3"},
{"IRFFT IRFFT2D IRFFT3D IRFFTND", "Treal=1"},
{"IntOutputFloatOutput", "a:3 b:1"},
{"IsotonicRegression", "output:output_dtype=1 segments:3"},
{"LSTMBlockCellGrad", "cs_prev_grad:T dicfo:T wci_grad:T wcf_grad:T wco_grad:T"},
{"ListDiff", "out:T idx:out_idx=3"},
{"LogMatrixDeterminant", "sign:T log_abs_determinant:T"},
{"LookupTableExport LookupTableExportV2", "keys:Tkeys values:Tvalues"},
{"LowerBound RiscShape Shape Size UpperBound VariableShape", "out_type=3"},
{"Lu", "lu:T p:output_idx_type=3"},
{"MapUnstageNoKey OrderedMapUnstageNoKey", "key:9 values:[dtypes]"},
{"MaxPoolWithArgmax", "output:T argmax:Targmax=9"},
{"Merge RefMerge", "output:T value_index:3"},
{"MixedStruct", "a:n_a*3 b:1"},
{"MlirPassthroughOp XlaHostCompute", "[Toutputs]"},
{"Multinomial StatelessMultinomial", "output_dtype=9"},
{"NIntsOut", "N*3"},
{"NIntsOutDefault", "N=3*3"},
{"NPolymorphicOut NPolymorphicRestrictOut ReadVariableXlaSplitND XlaSplitND XlaVariadicReduce", "N*T"},
{"NPolymorphicOutDefault", "N=2*T=10"},
{"Namespace>TestStringOutput TestStringOutput", "output1:1 output2:7"},
{"NearestNeighbors", "nearest_center_indices:9 nearest_center_distances:1"},
{"NonDeterministicInts RandomPoissonV2 StatefulRandomBinomial StatefulUniformInt "
 "StatelessRandomBinomial", "dtype=9"},
{"NonMaxSuppressionV4", "selected_indices:3 valid_outputs:3"},
{"NonMaxSuppressionV5", "selected_indices:3 selected_scores:T=1 valid_outputs:3"},
{"OutTypeListRestrict", "[t]"},
{"ParseExample", "sparse_indices:Nsparse*9 sparse_values:[sparse_types] sparse_shapes:Nsparse*9 dense_values:[Tdense]"},
{"ParseExampleV2", "sparse_indices:num_sparse*9 sparse_values:[sparse_types] sparse_shapes:num_sparse*9 dense_values:[Tdense] ragged_values:[ragged_value_types] ragged_row_splits:[ragged_split_types]"},
{"ParseSequenceExample", "context_sparse_indices:Ncontext_sparse=0*9 context_sparse_values:[context_sparse_types] context_sparse_shapes:Ncontext_sparse=0*9 context_dense_values:[Tcontext_dense] feature_list_sparse_indices:Nfeature_list_sparse=0*9 feature_list_sparse_values:[feature_list_sparse_types] feature_list_sparse_shapes:Nfeature_list_sparse=0*9 feature_list_dense_values:[feature_list_dense_types] feature_list_dense_lengths:Nfeature_list_dense=0*9"},
{"ParseSequenceExampleV2", "context_sparse_indices:Ncontext_sparse=0*9 context_sparse_values:[context_sparse_types] context_sparse_shapes:Ncontext_sparse=0*9 context_dense_values:[Tcontext_dense] context_ragged_values:[context_ragged_value_types] context_ragged_row_splits:[context_ragged_split_types] feature_list_sparse_indices:Nfeature_list_sparse=0*9 feature_list_sparse_values:[feature_list_sparse_types] feature_list_sparse_shapes:Nfeature_list_sparse=0*9 feature_list_dense_values:[feature_list_dense_types] feature_list_dense_lengths:Nfeature_list_dense=0*9 feature_list_ragged_values:[feature_list_ragged_value_types] feature_list_ragged_outer_splits:[feature_list_ragged_split_types] feature_list_ragged_inner_splits:[feature_list_ragged_split_types]"},
{"ParseSingleExample", "sparse_indices:num_sparse*9 sparse_values:[sparse_types] sparse_shapes:num_sparse*9 dense_values:[Tdense]"},
{"ParseSingleSequenceExample", "context_sparse_indices:Ncontext_sparse=0*9 context_sparse_values:[context_sparse_types] context_sparse_shapes:Ncontext_sparse=0*9 context_dense_values:[Tcontext_dense] feature_list_sparse_indices:Nfeature_list_sparse=0*9 feature_list_sparse_values:[feature_list_sparse_types] feature_list_sparse_shapes:Nfeature_list_sparse=0*9 feature_list_dense_values:[feature_list_dense_types]"},
{"PolymorphicDefaultOut", "T=7"},
{"Qr", "q:T r:T"},
{"QuantizeAndDequantizeV4Grad", "input_backprop:T input_min_backprop:T input_max_backprop:T"},
{"QuantizeDownAndShrinkRange Requantize", "output:out_type output_min:1 output_max:1"},
{"QuantizeV2 QuantizedConcat QuantizedConcatV2 QuantizedReshape", "output:T output_min:1 output_max:1"},
{"QuantizedAdd QuantizedMul", "z:Toutput=13 min_z:1 max_z:1"},
{"QuantizedAvgPool QuantizedMaxPool", "output:T min_output:1 max_output:1"},
{"QuantizedBatchNormWithGlobalNormalization", "result:out_type result_min:1 result_max:1"},
{"QuantizedBiasAdd", "output:out_type min_out:1 max_out:1"},
{"QuantizedConv2D QuantizedConv2DAndRelu QuantizedConv2DPerChannel QuantizedConv2DWithBias "
 "QuantizedConv2DWithBiasAndRelu QuantizedConv2DWithBiasSumAndRelu QuantizedDepthwiseConv2D "
 "QuantizedDepthwiseConv2DWithBias QuantizedDepthwiseConv2DWithBiasAndRelu", "output:out_type=13 min_output:1 max_output:1"},
{"QuantizedConv2DAndReluAndRequantize QuantizedConv2DWithBiasAndReluAndRequantize "
 "QuantizedConv2DWithBiasSignedSumAndReluAndRequantize "
 "QuantizedConv2DWithBiasSumAndReluAndRequantize "
 "QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize", "output:out_type=12 min_output:1 max_output:1"},
{"QuantizedConv2DAndRequantize QuantizedConv2DWithBiasAndRequantize", "output:out_type=11 min_output:1 max_output:1"},
{"QuantizedInstanceNorm", "y:T y_min:1 y_max:1"},
{"QuantizedMatMul QuantizedMatMulWithBias QuantizedMatMulWithBiasAndRelu", "out:Toutput=13 min_out:1 max_out:1"},
{"QuantizedMatMulWithBiasAndDequantize XlaRecvFromHost", "Toutput"},
{"QuantizedMatMulWithBiasAndReluAndRequantize QuantizedMatMulWithBiasAndRequantize", "out:Toutput=12 min_out:1 max_out:1"},
{"QuantizedRelu QuantizedRelu6 QuantizedReluX", "activations:out_type=12 min_activations:1 max_activations:1"},
{"QuantizedResizeBilinear", "resized_images:T out_min:1 out_max:1"},
{"QueueDequeue QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2 "
 "QueueDequeueV2", "[component_types]"},
{"RaggedCross", "output_values:out_values_type output_row_splits:out_row_splits_type"},
{"RaggedFillEmptyRows", "output_value_rowids:9 output_values:T empty_row_indicator:10 reverse_index_map:9"},
{"RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad", "d_values:T d_default_value:T"},
{"RaggedGather", "output_nested_splits:OUTPUT_RAGGED_RANK*Tsplits=9 output_dense_values:Tvalues"},
{"RaggedRange", "rt_nested_splits:Tsplits=9 rt_dense_values:T=3"},
{"RaggedTensorFromVariant", "output_nested_splits:output_ragged_rank*Tsplits=9 output_dense_values:Tvalues"},
{"RaggedTensorToSparse", "sparse_indices:9 sparse_values:T sparse_dense_shape:9"},
{"RaggedTensorToVariantGradient", "Tvalues"},
{"Range UnravelIndex", "Tidx=3"},
{"ReaderRead ReaderReadV2", "key:7 value:7"},
{"ReaderReadUpTo ReaderReadUpToV2", "keys:7 values:7"},
{"Recv", "tensor_type"},
{"RecvTPUEmbeddingActivations", "num_outputs*1"},
{"RefOutputFloatOutput TwoFloatOutputs", "a:1 b:1"},
{"RefSwitch Switch", "output_false:T output_true:T"},
{"RequantizationRange RequantizationRangePerChannel", "output_min:1 output_max:1"},
{"RequantizePerChannel", "output:out_type=12 output_min:1 output_max:1"},
{"Restore RestoreSlice", "dt"},
{"RetrieveAllTPUEmbeddingParameters", "parameters:NumTables*1 auxiliary1:NumTables*1 auxiliary2:NumTables*1 auxiliary3:NumTables*1 auxiliary4:NumTables*1 auxiliary5:NumTables*1 auxiliary6:NumTables*1 auxiliary7:NumTables*1"},
{"RetrieveTPUEmbeddingADAMParameters", "parameters:1 momenta:1 velocities:1"},
{"RetrieveTPUEmbeddingAdadeltaParameters", "parameters:1 accumulators:1 updates:1"},
{"RetrieveTPUEmbeddingAdagradMomentumParameters", "parameters:1 accumulators:1 momenta:1"},
{"RetrieveTPUEmbeddingAdagradParameters RetrieveTPUEmbeddingProximalAdagradParameters", "parameters:1 accumulators:1"},
{"RetrieveTPUEmbeddingCenteredRMSPropParameters", "parameters:1 ms:1 mom:1 mg:1"},
{"RetrieveTPUEmbeddingFTRLParameters", "parameters:1 accumulators:1 linears:1"},
{"RetrieveTPUEmbeddingFrequencyEstimatorParameters", "parameters:1 last_hit_step:1"},
{"RetrieveTPUEmbeddingMDLAdagradLightParameters", "parameters:1 accumulators:1 weights:1 benefits:1"},
{"RetrieveTPUEmbeddingMomentumParameters", "parameters:1 momenta:1"},
{"RetrieveTPUEmbeddingProximalYogiParameters", "parameters:1 v:1 m:1"},
{"RetrieveTPUEmbeddingRMSPropParameters", "parameters:1 ms:1 mom:1"},
{"RpcCall", "future:20 deleter:21"},
{"RpcCheckStatus", "error_code:9 error:7"},
{"RpcClient", "client:20 method_specs:7"},
{"SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox", "begin:T size:T bboxes:1"},
{"SdcaOptimizer SdcaOptimizerV2", "out_example_state_data:1 out_delta_sparse_weights:num_sparse_features*1 out_delta_dense_weights:num_dense_features*1"},
{"SerializeManySparse SerializeSparse", "out_type=7"},
{"ShapeN", "N*out_type=3"},
{"SimpleStruct", "n_a*3"},
{"Skipgram", "vocab_word:7 vocab_freq:3 words_per_epoch:9 current_epoch:3 total_words_processed:9 examples:3 labels:3"},
{"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", "loss:T backprop:T"},
{"SortListOfSparseCoreCooTensors", "sorted_row_ids:3 sorted_col_ids:3 sorted_gains:1 id_counts:3"},
{"SparseAccumulatorTakeGradient", "indices:9 values:dtype shape:9"},
{"SparseAdd", "sum_indices:9 sum_values:T sum_shape:9"},
{"SparseAddGrad", "a_val_grad:T b_val_grad:T"},
{"SparseConcat SparseReduceMaxSparse SparseReduceSumSparse SparseSlice", "output_indices:9 output_values:T output_shape:9"},
{"SparseCross", "output_indices:9 output_values:out_type output_shape:9"},
{"SparseCrossHashed", "output_indices:9 output_values:9 output_shape:9"},
{"SparseCrossV2", "output_indices:9 output_values:7 output_shape:9"},
{"SparseFillEmptyRows", "output_indices:9 output_values:T empty_row_indicator:10 reverse_index_map:9"},
{"SparseReorder SparseSparseMaximum SparseSparseMinimum", "output_indices:9 output_values:T"},
{"SparseReshape", "output_indices:9 output_shape:9"},
{"SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2", "output:T sorted_unique_indices:Tidx=3"},
{"SparseSplit", "output_indices:num_split*9 output_values:num_split*T output_shape:num_split*9"},
{"Split SplitV", "num_split*T"},
{"SplitDedupData", "integer_tensor:integer_type float_tensor:float_type"},
{"StackPop StackPopV2", "elem_type"},
{"StatefulUniformFullInt StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2", "dtype=23"},
{"StatelessRandomGetKeyCounter", "key:23 counter:23"},
{"StatelessRandomGetKeyCounterAlg", "key:23 counter:23 alg:3"},
{"StringNGrams", "ngrams:7 ngrams_splits:Tsplits=9"},
{"StringSplit StringSplitV2", "indices:9 values:7 shape:9"},
{"StringToNumber", "out_type=1"},
{"TPUCompile", "compilation_status:7 program:num_computations*7 may_modify_variables:num_computations*10"},
{"TPUExecute TPUExecuteAndUpdateVariables XlaLaunch XlaLaunchV2", "[Tresults]"},
{"TPUPartitionedOutput TPUPartitionedOutputV2", "num_splits*T"},
{"TPUReplicatedOutput", "num_replicas*T"},
{"TensorArrayConcat TensorArrayConcatV2 TensorArrayConcatV3", "value:dtype lengths:9"},
{"TensorArrayGradV3 TensorArrayGradWithShape", "grad_handle:20 flow_out:1"},
{"TensorArrayV3", "handle:20 flow:1"},
{"TensorListConcat TensorListConcatV2", "tensor:element_dtype lengths:9"},
{"TensorListElementShape", "shape_type"},
{"TensorListGather TensorListGetItem TensorListStack", "element_dtype"},
{"TensorListPopBack", "output_handle:21 tensor:element_dtype"},
{"TensorMapLookup", "value_dtype"},
{"TensorMapStackKeys", "key_dtype"},
{"TopKUnique TopKWithUnique", "topk:1 topk_indices:3"},
{"TopKV2", "values:T indices:index_type=3"},
{"TwoIntOutputs", "a:3 b:3"},
{"UnicodeDecode", "row_splits:Tsplits=9 char_values:3"},
{"UnicodeDecodeWithOffsets", "row_splits:Tsplits=9 char_values:3 char_to_byte_starts:9"},
{"Unique UniqueV2", "y:T idx:out_idx=3"},
{"UniqueWithCounts UniqueWithCountsV2", "y:T idx:out_idx=3 count:out_idx=3"},
{"Unpack", "num*T"},
{"XlaBroadcastHelper", "lhs_output:T rhs_output:T"},
{"XlaConvV2 XlaDotV2", "preferred_element_type"},
{"XlaCustomCallV2", "[result_dtypes]"},
{"XlaDequantize", "14"},
{"XlaKeyValueSort", "sorted_keys:K sorted_values:V"},
{"XlaRecvTPUEmbeddingActivations XlaRecvTPUEmbeddingActivationsV2", "num_tables*1"},
{"XlaRngBitGenerator", "output_key:23 output:dtype=23"},
{"XlaSelfAdjointEig", "w:T v:T"},
{"XlaSparseActivationsUnstack", "num_tables*dtype"},
{"XlaSparseCoreAdagrad XlaSparseDenseMatmulGradWithAdagradAndCsrInput "
 "XlaSparseDenseMatmulGradWithAdagradAndStaticBufferSize", "updated_embedding_table:1 updated_accumulator:1"},
{"XlaSparseCoreAdagradMomentum", "updated_embedding_table:1 updated_accumulator:1 updated_momentum:1"},
{"XlaSparseCoreAdam", "updated_embedding_table:1 updated_velocity:1 updated_momentum:1"},
{"XlaSparseCoreFtrl XlaSparseDenseMatmulGradWithFtrlAndCsrInput "
 "XlaSparseDenseMatmulGradWithFtrlAndStaticBufferSize", "updated_embedding_table:1 updated_accumulator:1 updated_linear:1"},
{"XlaSparseDenseMatmul", "activations:1 row_pointers:3 sorted_embedding_ids:3 sorted_sample_ids:3 sorted_gains:1"},
{"XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradAndCsrInput", "updated_embedding_table:1 updated_accumulator:1 updated_weights:1"},
{"XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradMomentumAndCsrInput", "updated_embedding_table:1 updated_accumulator:1 updated_momenta:1 updated_weights:1"},
{"XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdamAndCsrInput", "updated_embedding_table:1 updated_momenta:1 updated_velocity:1 updated_weights:1"},
{"XlaSparseDenseMatmulCustomCombinerOnTcGradWithCsrInput", "updated_tables:N*1 updated_weights:1"},
{"XlaSparseDenseMatmulCustomCombinerOnTcGradWithFtrlAndCsrInput", "updated_embedding_table:1 updated_accumulator:1 updated_linear:1 updated_weights:1"},
{"XlaSparseDenseMatmulCustomCombinerOnTcGradWithSgdAndCsrInput", "updated_embedding_table:1 updated_weights:1"},
{"XlaSparseDenseMatmulCustomCombinerOnTcWithCsrInput", "activations:1 preserved_valencies:3 preserved_vectors:1"},
{"XlaSparseDenseMatmulGradWithAdagradMomentumAndCsrInput "
 "XlaSparseDenseMatmulGradWithAdagradMomentumAndStaticBufferSize", "updated_embedding_table:1 updated_accumulator:1 updated_momenta:1"},
{"XlaSparseDenseMatmulGradWithAdamAndCsrInput XlaSparseDenseMatmulGradWithAdamAndStaticBufferSize", "updated_embedding_table:1 updated_momenta:1 updated_velocity:1"},
{"XlaSparseDenseMatmulGradWithCsrInput", "N*T=1"},
{"XlaSparseDenseMatmulPositionalWeightedGradWithAdagradAndCsrInput", "updated_embedding_table:1 updated_embedding_table_accumulator:1 updated_weights:N*1"},
{"XlaSparseDenseMatmulPositionalWeightedWithCsrInput", "activations:1 preserved_received_unique_vectors:1"},
