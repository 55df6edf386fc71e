// Compiles a program from text, and runs it on this program's own buffers.
//
//   cc main.c $(pkg-config --cflags --libs dtf-compiler dtf-runtime) -o embed-c

#include <dtf-c/Compiler.h>
#include <dtf-c/Runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char program[] = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
                              "  %squares = dtf.mul %x, %x : tensor<?xf32>\n"
                              "  return %squares : tensor<?xf32>\n"
                              "}\n";

static void print_diagnostic(void *user, const dtf_diagnostic *said) {
  (void)user;
  fprintf(stderr, "%s:%d: %s\n", said->file, said->line, said->message);
}

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

int main(void) {
  dtf_compilation *compilation = dtf_compilation_create();
  dtf_compilation_on_diagnostic(compilation, print_diagnostic, NULL);
  if (dtf_compilation_set(compilation, "cpu", "native") ||
      dtf_compile(compilation, program, strlen(program), "squares.mlir"))
    fail(dtf_compilation_error(compilation));
  size_t size = 0;
  const char *bundle = dtf_compilation_output(compilation, "bundle", &size);

  // From here on it needs only dtf-runtime, and the bundle could come from a file.
  dtf_task *task = dtf_task_create();
  if (dtf_task_start(task))
    fail(dtf_task_error(task));
  dtf_session *session = dtf_session_create();
  if (dtf_session_open(session, task))
    fail(dtf_session_error(session));
  dtf_entry *entry = dtf_entry_create();
  if (dtf_entry_load(entry, session, bundle, size))
    fail(dtf_entry_error(entry));

  const float x[] = {1, 2, 3};
  const int64_t dims[] = {3};
  const dtf_tensor feed = {DTF_F32, 1, dims, x};
  float squares[3] = {0};
  dtf_run *run = dtf_run_create(entry);
  if (dtf_run_feed(run, "x", &feed) || dtf_run_execute(run) ||
      dtf_run_fetch_into(run, "squares", squares, sizeof squares))
    fail(dtf_run_error(run));
  printf("squares = %g %g %g\n", squares[0], squares[1], squares[2]);

  dtf_run_destroy(run);
  dtf_entry_destroy(entry);
  dtf_session_destroy(session);
  dtf_task_destroy(task);
  dtf_compilation_destroy(compilation);
  return 0;
}
