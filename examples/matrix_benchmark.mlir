// A^2 + B^2 for two random matrices: on the CPU, on one GPU, or with one square on each of two GPUs.
// The entry is cpu, one_gpu or two_gpus, and without a GPU it needs --allow-soft-placement:
//
//   time dtf-run examples/matrix_benchmark.mlir --entry=cpu --feed=n=2000 --steps=10

// RUN: dtf-run %s --entry=cpu --feed=n=200 | FileCheck %s
// RUN: dtf-run %s --entry=one_gpu --feed=n=200 --allow-soft-placement | FileCheck %s
// RUN: dtf-run %s --entry=two_gpus --feed=n=200 --allow-soft-placement | FileCheck %s
// Each element of a square is the sum of 200 products whose mean is 1/4.
// CHECK: mean = {{9[7-9]|10[0-2]}}.

!matrix = tensor<?x?xf32>
!n = tensor<i64>
!f = tensor<f32>

func.func private @random_square(%n: !n) -> !matrix {
  %m, %drawn = dtf.random_uniform sizes(%n, %n) : !matrix
  %square = dtf.matmul %m, %m : !matrix
  return %square : !matrix
}

func.func private @mean_of_sum(%a: !matrix, %b: !matrix) -> !f {
  %sum = dtf.add %a, %b on "/cpu:0" : !matrix
  %mean = dtf.reduce mean %sum axes [0, 1] on "/cpu:0" : (!matrix) -> !f
  return %mean : !f
}

func.func @cpu(%n: !n) -> !f {
  %a, %b = dtf.scope on "/cpu:0" : (!matrix, !matrix) {
    %first = func.call @random_square(%n) : (!n) -> !matrix
    %second = func.call @random_square(%n) : (!n) -> !matrix
    dtf.yield %first, %second : !matrix, !matrix
  }
  %mean = call @mean_of_sum(%a, %b) : (!matrix, !matrix) -> !f
  return %mean : !f
}

func.func @one_gpu(%n: !n) -> !f {
  %a, %b = dtf.scope on "/gpu:0" : (!matrix, !matrix) {
    %first = func.call @random_square(%n) : (!n) -> !matrix
    %second = func.call @random_square(%n) : (!n) -> !matrix
    dtf.yield %first, %second : !matrix, !matrix
  }
  %mean = call @mean_of_sum(%a, %b) : (!matrix, !matrix) -> !f
  return %mean : !f
}

func.func @two_gpus(%n: !n) -> !f {
  %a = dtf.scope on "/gpu:0" : (!matrix) {
    %first = func.call @random_square(%n) : (!n) -> !matrix
    dtf.yield %first : !matrix
  }
  %b = dtf.scope on "/gpu:1" : (!matrix) {
    %second = func.call @random_square(%n) : (!n) -> !matrix
    dtf.yield %second : !matrix
  }
  %mean = call @mean_of_sum(%a, %b) : (!matrix, !matrix) -> !f
  return %mean : !f
}
