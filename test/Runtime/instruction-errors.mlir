// What only the run can find wrong names the op and the values.
// DEFINE: %{fails} = not dtf-run %s '--feed=x=[1,2,3]' 2>&1

// RUN: %{fails} --entry=add '--feed=y=[1,2]' | FileCheck %s --check-prefix=ADD
// ADD: 'sum' ({{.+}}instruction-errors.mlir:[[@LINE+2]]:10) on /job:localhost/{{.+}}: incompatible shapes: size 3 meets size 2
func.func @add(%x: tensor<?xi64>, %y: tensor<?xi64>) -> tensor<?xi64> {
  %sum = dtf.add %x, %y : tensor<?xi64>
  return %sum : tensor<?xi64>
}

// RUN: %{fails} --entry=gather | FileCheck %s --check-prefix=GATHER
// GATHER: indices[2] = 3 is not in [0, 3)
func.func @gather(%x: tensor<?xi64>) -> tensor<?xi64> {
  %y = dtf.gather %x[%x] axis 0 : (tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// RUN: %{fails} --entry=slice --feed=n=2 | FileCheck %s --check-prefix=SLICE
// SLICE: a slice of size 2 from index 2 is outside dimension 0 of [3]
func.func @slice(%x: tensor<?xi64>, %n: tensor<i64>) -> tensor<2xi64> {
  %y = dtf.slice %x from(%n) steps [1] : (tensor<?xi64>) -> tensor<2xi64>
  return %y : tensor<2xi64>
}

// RUN: %{fails} --entry=reshape --feed=n=-1 | FileCheck %s --check-prefix=RESHAPE
// RESHAPE: cannot reshape [3] to [2, -1]
func.func @reshape(%x: tensor<?xi64>, %n: tensor<i64>) -> tensor<2x?xi64> {
  %y = dtf.reshape %x sizes(%n) : (tensor<?xi64>) -> tensor<2x?xi64>
  return %y : tensor<2x?xi64>
}

// RUN: %{fails} --entry=fill --feed=n=-5 | FileCheck %s --check-prefix=NEGATIVE
// RUN: %{fails} --entry=fill --feed=n=999999999999999 | FileCheck %s --check-prefix=HUGE
// NEGATIVE: a dimension cannot have size -5
// HUGE: out of memory: i64[999999999999999, 3]
func.func @fill(%x: tensor<?xi64>, %n: tensor<i64>) -> tensor<?x3xi64> {
  %y = dtf.broadcast %x sizes(%n) : (tensor<?xi64>) -> tensor<?x3xi64>
  return %y : tensor<?x3xi64>
}

// RUN: %{fails} --entry=matmul | FileCheck %s --check-prefix=MATMUL
// MATMUL: cannot multiply [1, 3] by [1, 3]
func.func @matmul(%x: tensor<?xi64>) -> tensor<1x?xi64> {
  %row = dtf.expand_dims %x axes [0] : (tensor<?xi64>) -> tensor<1x?xi64>
  %y = dtf.matmul %row, %row : tensor<1x?xi64>
  return %y : tensor<1x?xi64>
}

// RUN: %{fails} --entry=pack '--feed=y=[1]' | FileCheck %s --check-prefix=PACK
// PACK: cannot join the shapes [3] and [1]
func.func @pack(%x: tensor<?xi64>, %y: tensor<?xi64>) -> tensor<2x?xi64> {
  %z = dtf.pack %x, %y axis 0 : (tensor<?xi64>, tensor<?xi64>) -> tensor<2x?xi64>
  return %z : tensor<2x?xi64>
}

// RUN: %{fails} --entry=exact | FileCheck %s --check-prefix=EXACT
// EXACT: the result has shape [3], but the program expects [4]
func.func @exact(%x: tensor<?xi64>) -> tensor<4xi64> {
  %y = dtf.identity %x : (tensor<?xi64>) -> tensor<4xi64>
  return %y : tensor<4xi64>
}

// RUN: %{fails} --entry=assign | FileCheck %s --check-prefix=ASSIGN
// ASSIGN: cannot assign i64[3] to variable 'v' of type i64[4]
func.func @assign(%x: tensor<?xi64>) {
  %v = dtf.variable "v" : tensor<4xi64>
  dtf.assign %v, %x : tensor<4xi64>, tensor<?xi64>
  return
}

// RUN: %{fails} --entry=check | FileCheck %s --check-prefix=ASSERT
// ASSERT: expected a fall: [1, 2, 3]
func.func @check(%x: tensor<?xi64>) {
  %ok = dtf.compare lt %x, %x : (tensor<?xi64>, tensor<?xi64>) -> tensor<?xi1>
  dtf.assert %ok, "expected a fall:"(%x : tensor<?xi64>) : tensor<?xi1>
  return
}

// RUN: %{fails} --entry=undefined | FileCheck %s --check-prefix=UNDEFINED
// UNDEFINED: operand 1 has no value
func.func @undefined(%x: tensor<?xi64>) -> tensor<?xi64> {
  %nothing = dtf.undefined : tensor<?xi64>
  %y = dtf.add %x, %nothing : tensor<?xi64>
  return %y : tensor<?xi64>
}

// RUN: %{fails} --entry=draw --feed=n=4 | FileCheck %s --check-prefix=DRAW
// DRAW: the range [4, 4) is empty
func.func @draw(%x: tensor<?xi64>, %n: tensor<i64>) -> tensor<i32> {
  %y, %done = dtf.random_int %n to %n : tensor<i32>
  return %y : tensor<i32>
}

// RUN: %{fails} --entry=untaken | FileCheck %s --check-prefix=UNTAKEN
// UNTAKEN: fetch 'nothing' has no value, since the branch that computes it was not taken
func.func @untaken(%x: tensor<?xi64>) -> tensor<?xi64> {
  %nothing = dtf.undefined : tensor<?xi64>
  return %nothing : tensor<?xi64>
}
