// Uses the compiler as a C program would.
// RUN: c-api-user | FileCheck %s

#include "dtf-c/Compiler.h"

#include <stdio.h>
#include <string.h>

static const char program[] = "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
                              "  %y = dtf.neg %x on \"/job:ps\" : tensor<f32>\n"
                              "  return %y : tensor<f32>\n"
                              "}\n";

static void report(const dtf_compilation *compilation, int status) {
  const char *error = dtf_compilation_error(compilation);
  printf("%s: %s\n", status ? "failed" : "succeeded", *error ? error : "no error");
}

int main(void) {
  // CHECK: version 1.3 of release {{[0-9]+\.[0-9]+\.[0-9]+$}}
  printf("version %d.%d of release %s\n", dtf_compiler_api_major(), dtf_compiler_api_minor(),
         dtf_compiler_version());
  dtf_compilation *compilation = dtf_compilation_create();

  // CHECK: failed: colour: there is no such option
  report(compilation, dtf_compilation_set(compilation, "colour", "red"));
  // CHECK: failed: replica: there is no such option; did you mean 'replicas'?
  report(compilation, dtf_compilation_set(compilation, "replica", "2"));
  // CHECK: failed: explain: expected true or false
  report(compilation, dtf_compilation_set(compilation, "explain", "perhaps"));
  // CHECK: failed: feed: expected NAME or NAME=RANK
  report(compilation, dtf_compilation_set(compilation, "feed", "x=high"));
  // CHECK: failed: tiny.mlir:2:8: error: cannot place 'y' on /job:ps
  report(compilation, dtf_compile(compilation, program, strlen(program), "tiny.mlir"));

  dtf_compilation_set(compilation, "cluster", "{\"ps\": [\"a:1\"], \"worker\": [\"b:1\"]}");
  // CHECK: succeeded: no error
  report(compilation, dtf_compile(compilation, program, strlen(program), "tiny.mlir"));
  size_t size = 0;
  dtf_compilation_output(compilation, "bundle", &size);
  // CHECK: bundle of {{[1-9][0-9]+}} bytes
  printf("bundle of %zu bytes\n", size);
  // CHECK: failed: cannot read 'absent.pb'
  report(compilation, dtf_compile(compilation, NULL, 0, "absent.pb"));
  dtf_compilation_cancel(compilation);
  // CHECK: failed: the compilation was cancelled
  report(compilation, dtf_compile(compilation, program, strlen(program), "tiny.mlir"));
  dtf_compilation_destroy(compilation);
  return 0;
}
