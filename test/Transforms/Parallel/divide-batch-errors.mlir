// RUN: dtf-opt %s --split-input-file --verify-diagnostics --dtf-place --dtf-divide-batch="micro-batches=3 batch-axis=x batch-axis=y=1" -o /dev/null
// RUN: echo 'func.func @f(%%x: tensor<?xf32>) -> tensor<?xf32> { %%y = dtf.exp %%x : tensor<?xf32> return %%y : tensor<?xf32> }' > %t
// RUN: not dtf-opt %t --dtf-partition-pipeline --dtf-divide-batch="replicas=2" 2>&1 | FileCheck %s --check-prefix=LATE
// RUN: not dtf-opt %t --dtf-place --dtf-divide-batch="replicas=2" 2>&1 | FileCheck %s --check-prefix=FEW
// RUN: not dtf-opt %t --dtf-place --dtf-divide-batch="gradient-exchange=ring" 2>&1 | FileCheck %s --check-prefix=CHOICE
// RUN: not dtf-opt %t --dtf-place --dtf-divide-batch="batch-axis=x=-1" 2>&1 | FileCheck %s --check-prefix=AXIS

// LATE: a batch is divided after dtf-place and before dtf-partition
// FEW: 2 replicas need as many CPU devices of workers, but the cluster has /job:localhost/replica:0/task:0/device:CPU:0
// CHOICE: gradient-exchange: expected auto, ps or all-reduce, but got 'ring'
// AXIS: batch-axis: expected NAME or NAME=AXIS, but got 'x=-1'

// expected-error @+1 {{'unknown' has no known batch axis; pass --batch-axis=NAME}}
func.func @unknown(%z: tensor<6xf32>) {
  return
}

// -----

// expected-error @+1 {{the batch axis names 'x', but the run has no such tensor; did you mean 'xs'?}}
func.func @misnamed(%x: tensor<6xf32> {dtf.name = "xs"}) {
  %v = dtf.variable "v" : tensor<6xf32>
  %t = dtf.assign_sub %v, %x : tensor<6xf32>
  return
}

// -----

// expected-error @+1 {{'y' is 'tensor<6xf32>', which has no batch axis 1}}
func.func @no_axis(%y: tensor<6xf32> {dtf.name = "y"}) {
  return
}

// -----

// expected-error @+1 {{a batch of 2 rows cannot be divided into 3}}
func.func @few(%x: tensor<2xf32> {dtf.name = "x"}) {
  return
}

// -----

// expected-note @+1 {{the batch is here}}
func.func @unequal(%x: tensor<6xf32> {dtf.name = "x"},
                   // expected-error @+1 {{this has 5 rows, but the batch has 6}}
                   %y: tensor<6x5xf32> {dtf.name = "y"}) {
  return
}

// -----

func.func @statistic(%x: tensor<6x4xf32> {dtf.name = "x"}) -> tensor<6x4xf32> {
  // expected-error @+3 {{'mean' mixes the rows of the batch}}
  // expected-note @+2 {{pass --batch-statistics=per-replica}}
  // expected-note @+1 {{pass --batch-statistics=shared}}
  %mean = dtf.reduce mean %x axes [0] : (tensor<6x4xf32>) -> tensor<4xf32>
  %centred = dtf.sub %x, %mean : (tensor<6x4xf32>, tensor<4xf32>) -> tensor<6x4xf32>
  return %centred : tensor<6x4xf32>
}

// -----

// Each row meets every other.
func.func @pairs(%x: tensor<6x4xf32> {dtf.name = "x"}) -> tensor<6x6xf32> {
  // expected-error @+2 {{'all' mixes the rows of the batch}}
  // expected-note @+1 {{pass --batch-statistics=shared}}
  %all = dtf.matmul %x, %x transposed : (tensor<6x4xf32>, tensor<6x4xf32>) -> tensor<6x6xf32>
  return %all : tensor<6x6xf32>
}

// -----

// A third of the rows is not a whole number of these.
func.func @regrouped(%x: tensor<6x4xf32> {dtf.name = "x"}) -> tensor<2x12xf32> {
  // expected-error @+2 {{'halves' mixes the rows of the batch}}
  // expected-note @+1 {{pass --batch-statistics=shared}}
  %halves = dtf.reshape %x : (tensor<6x4xf32>) -> tensor<2x12xf32>
  return %halves : tensor<2x12xf32>
}

// -----

// A mean that is only fetched is no fault.
func.func @metric(%x: tensor<6x4xf32> {dtf.name = "x"}) -> tensor<4xf32> {
  %mean = dtf.reduce mean %x axes [0] : (tensor<6x4xf32>) -> tensor<4xf32>
  return %mean : tensor<4xf32>
}
