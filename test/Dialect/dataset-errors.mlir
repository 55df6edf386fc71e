// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @bad(%d: !dtf.dataset<tensor<i64>>) {
  // expected-error @+1 {{expected 'count'}}
  %0 = dtf.data.take %d : !dtf.dataset<tensor<i64>>
  return
}

// -----

func.func @bad(%d: !dtf.dataset<tensor<i64>>) {
  // expected-error @+1 {{needs 1 settings, and an operand for each that is not a number}}
  %0 = "dtf.data.take"(%d) <{settings = array<i64: 1, 2>}> : (!dtf.dataset<tensor<i64>>) -> !dtf.dataset<tensor<i64>>
  return
}

// -----

func.func @bad(%d: !dtf.dataset<tensor<i64>>) {
  // expected-error @+1 {{has elements of ('tensor<i64>') for '!dtf.dataset<tensor<f32>>'}}
  %0 = dtf.data.cache %d : (!dtf.dataset<tensor<i64>>) -> !dtf.dataset<tensor<f32>>
  return
}

// -----

func.func @bad(%d: !dtf.dataset<tensor<i64>>) {
  // expected-error @+1 {{cannot take the rows of 'tensor<i64>'}}
  %0 = dtf.data.unbatch %d : !dtf.dataset<tensor<i64>>
  return
}

// -----

func.func @bad(%s: tensor<!dtf.string>) {
  // expected-error @+1 {{has the compression 'LZ4', which is not GZIP or ZLIB}}
  %0 = dtf.data.lines %s compression "LZ4" : tensor<!dtf.string>
  return
}

// -----

func.func @bad(%n: tensor<i64>, %s: tensor<!dtf.string>) {
  // expected-error @+1 {{needs a delimiter of one byte, but has '::'}}
  %0 = dtf.data.csv %s defaults(%n : tensor<i64>) delimiter "::" : (tensor<!dtf.string>) -> !dtf.dataset<tensor<i64>>
  return
}

// -----

func.func @bad(%n: tensor<i64>, %s: tensor<!dtf.string>) {
  // expected-error @+1 {{needs a column for each of its 1 defaults, in rising order}}
  %0 = dtf.data.csv %s defaults(%n : tensor<i64>) columns [1, 2] : (tensor<!dtf.string>) -> !dtf.dataset<tensor<i64>>
  return
}

// -----

func.func @bad(%s: tensor<!dtf.string>, %b: tensor<i1>) {
  // expected-error @+1 {{reads f32, f64, i32, i64 and strings, but not 'i1'}}
  %0 = dtf.data.csv %s defaults(%b : tensor<i1>) : (tensor<!dtf.string>) -> !dtf.dataset<tensor<i64>>
  return
}

// -----

func.func @bad(%d: !dtf.dataset<tensor<i64>>, %b: tensor<i1>) {
  // expected-error @+1 {{needs the padding ('tensor<i64>'), but has ('tensor<i1>')}}
  %0 = dtf.data.batch %d size 2 padding(%b : tensor<i1>) : (!dtf.dataset<tensor<i64>>) -> !dtf.dataset<tensor<?xi64>>
  return
}

// -----

func.func @bad(%d: !dtf.dataset<tensor<i64>>, %n: tensor<i64>, %v: tensor<2xi64>) {
  // expected-error @+1 {{needs the shapes ('tensor<0xi64>'), but has ('tensor<2xi64>')}}
  %0 = dtf.data.batch %d size 2 padding(%n : tensor<i64>) shapes(%v : tensor<2xi64>) : (!dtf.dataset<tensor<i64>>) -> !dtf.dataset<tensor<?xi64>>
  return
}

// -----

func.func @bad(%d: !dtf.dataset<tensor<i64>>, %n: tensor<i64>) {
  // expected-error @+1 {{passes ('tensor<i64>') to region 0, which takes ()}}
  %0 = dtf.data.map %d : !dtf.dataset<tensor<i64>> {
    dtf.yield %n : tensor<i64>
  }
  return
}

// -----

func.func @bad(%d: !dtf.dataset<tensor<i64>>) {
  // expected-error @+1 {{region 0 must end in 'dtf.yield'}}
  %0 = dtf.data.map %d : !dtf.dataset<tensor<i64>> {
  ^bb0(%x: tensor<i64>):
    func.return
  }
  return
}

// -----

func.func @bad(%n: tensor<i64>) {
  // expected-error @+1 {{region 0 must yield one dataset, but yields ('tensor<i64>')}}
  %0 = dtf.data.pipeline "p" : !dtf.iterator<tensor<i64>> {
    dtf.yield %n : tensor<i64>
  }
  return
}

// -----

func.func @bad(%d: !dtf.dataset<tensor<i64>>) {
  // expected-error @+1 {{needs a state of tensors}}
  %0 = dtf.data.generate : !dtf.dataset<tensor<i64>> {
    dtf.yield %d : !dtf.dataset<tensor<i64>>
  } next {
    dtf.yield
  } finally {
    dtf.yield
  }
  return
}

// -----

func.func @bad(%it: !dtf.iterator<tensor<i64>>) {
  // expected-error @+1 {{has the values ('tensor<f32>'), but its iterator gives ('tensor<i64>')}}
  %0:2 = dtf.data.next %it : !dtf.iterator<tensor<i64>> -> tensor<f32>
  return
}
