// Prints the fields of `Limits` in limits.py. Each is the best of several tries.

#define _GNU_SOURCE
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __AVX512F__
typedef float Vector __attribute__((vector_size(64)));
#else
typedef float Vector __attribute__((vector_size(32)));
#endif

enum { kSums = 12, kTurns = 10000000, kBytes = 64 << 20, kTrips = 2000, kTries = 9 };
// As much as a small language model's weights, and far more than any cache.
enum { kReadBytes = 512 << 20, kStreams = 8 };

static Vector *weights;
static int numThreads, sockets[2];
static char *from, *to;
static volatile float source = 0.5F, sink;

static void *multiply(void *thread) {
  Vector sums[kSums];
  Vector factor = (Vector){0} + source;
  for (int i = 0; i < kSums; ++i)
    sums[i] = factor + source;
  for (int turn = 0; turn < kTurns; ++turn)
#pragma unroll
    for (int i = 0; i < kSums; ++i)
      sums[i] = (sums[i] * factor) + factor;
  for (int i = 0; i < kSums; ++i)
    for (size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane)
      sink = sums[i][lane];
  return thread;
}

static void *copy(void *thread) {
  size_t share = kBytes / numThreads;
  memcpy(to + (*(int *)thread * share), from + (*(int *)thread * share), share);
  return thread;
}

// A core reads several streams faster than one.
static void *readShare(void *thread) {
  size_t length = kReadBytes / sizeof(Vector) / numThreads / kStreams;
  const Vector *first = weights + ((size_t)*(int *)thread * length * kStreams);
  Vector sums[kStreams] = {};
  // The odd stride keeps the streams in different sets of the cache.
  for (size_t i = 0; i < length; ++i)
#pragma unroll
    for (size_t stream = 0; stream < kStreams; ++stream)
      sums[stream] += first[(stream * (length - 67)) + i];
  for (int i = 0; i < kStreams; ++i)
    for (size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane)
      sink = sums[i][lane];
  return thread;
}

static void pass(int side, int sender, long bytes) {
  if ((side == sender ? send(sockets[side], from, bytes, 0)
                      : recv(sockets[side], to, bytes, MSG_WAITALL)) != bytes)
    abort();
}

static void *stream(void *thread) {
  pass(*(int *)thread, 0, kBytes);
  return thread;
}

static void *bounce(void *thread) {
  for (int turn = 0; turn < 2 * kTrips; ++turn)
    pass(*(int *)thread, turn % 2, 1);
  return thread;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

static double bestSeconds(void *(*work)(void *), int count) {
  double best = HUGE_VAL;
  pthread_t threads[CPU_SETSIZE];
  int numbers[CPU_SETSIZE];
  for (int try = 0; try < kTries; ++try) {
    double start = now();
    for (int i = 0; i < count; ++i) {
      numbers[i] = i;
      pthread_create(&threads[i], NULL, work, &numbers[i]);
    }
    for (int i = 0; i < count; ++i)
      pthread_join(threads[i], NULL);
    double seconds = now() - start;
    best = seconds < best ? seconds : best;
  }
  return best;
}

static void connectSockets(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockets[0] = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 1) != 0 ||
      getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
      connect(sockets[0], (struct sockaddr *)&address, size) != 0)
    abort();
  sockets[1] = accept(listener, NULL, NULL);
  for (int side = 0, on = 1; side < 2; ++side)
    setsockopt(sockets[side], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

int main(void) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof(cores), &cores);
  numThreads = CPU_COUNT(&cores);
  from = memset(malloc(kBytes), 1, kBytes);
  to = memset(malloc(kBytes), 1, kBytes);
  weights = aligned_alloc(2 << 20, kReadBytes);
  madvise(weights, kReadBytes, MADV_HUGEPAGE);
  memset(weights, 0, kReadBytes);
  connectSockets();
  double flops = 2.0 * numThreads * kTurns * kSums * sizeof(Vector) / sizeof(float);
  printf("%g ", flops / bestSeconds(multiply, numThreads));
  printf("%g ", kBytes / bestSeconds(copy, numThreads));
  printf("%g ", kReadBytes / bestSeconds(readShare, numThreads));
  printf("%g ", kReadBytes / bestSeconds(readShare, 1) / numThreads);
  printf("%g ", kBytes / bestSeconds(stream, 2));
  printf("%g\n", bestSeconds(bounce, 2) / kTrips);
}
