// A click-through model. Two workers each read their own CSV and TFRecord shards, hash the names in
// them, and train a table of embeddings that is split over two ps tasks. They stop when their input ends:
//
//   python3 examples/clicks/write_shards.py clicks
//   dtf-run examples/clicks.mlir --cluster=examples/clicks/cluster.json --each-worker \
//     --replica-setter=balanced --split-variables=64K --stop-at-step=10000 --logdir=clicks/log
//
// A job that is stopped and started again goes on with the next batch of each worker.

// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python %S/clicks/write_shards.py clicks
// RUN: %cluster cluster.json ps=2 worker=2
// RUN: dtf-run %s --cluster=cluster.json --each-worker --replica-setter=balanced \
// RUN:   --split-variables=64K --stop-at-step=10000 --logdir=clicks/log 2>&1 | FileCheck %s
// CHECK-COUNT-2: the input has ended
// RUN: dtf-run %s --entry=test --restore=clicks/log | FileCheck %s --check-prefix=TEST
// TEST: accuracy = {{0\.[89]}}

!f = tensor<f32>
!text = tensor<!dtf.string>
!texts = tensor<?x!dtf.string>
!floats = tensor<?xf32>
!ids = tensor<?xi64>
!table = tensor<8192x8xf32>
!vectors = tensor<?x8xf32>

!names = !dtf.dataset<!text>
!rows = !dtf.dataset<!text, !text, !f>
!row_batches = !dtf.dataset<!texts, !texts, !floats>
!batches = !dtf.dataset<!ids, !ids, !floats>
!input = !dtf.iterator<!ids, !ids, !floats>

// This worker's share of the files that match a pattern.
func.func private @own_files(%pattern: !text) -> !names {
  %files, %listed = dtf.match_files %pattern : !text -> !texts
  %all = dtf.data.slices %files : (!texts) -> !names
  %worker = dtf.task_index
  %own = dtf.data.shard %all index %worker of 2 : !names
  return %own : !names
}

func.func private @csv_rows() -> !rows {
  %pattern = dtf.constant dense<"clicks/*.csv"> : !text
  %files = call @own_files(%pattern) : (!text) -> !names
  %rows = dtf.data.interleave %files cycle 4 : (!names) -> !rows {
  ^bb0(%file: !text):
    %unknown = dtf.constant dense<"unknown"> : !text
    %no_click = dtf.constant dense<0.0> : !f
    %own = dtf.data.csv %file defaults(%unknown, %unknown, %no_click : !text, !text, !f) header : (!text) -> !rows
    dtf.yield %own : !rows
  }
  return %rows : !rows
}

func.func private @example_rows() -> !rows {
  %pattern = dtf.constant dense<"clicks/*.tfrecord"> : !text
  %files = call @own_files(%pattern) : (!text) -> !names
  %records = dtf.data.interleave %files cycle 4 : !names {
  ^bb0(%file: !text):
    %own = dtf.data.tfrecords %file : !text
    dtf.yield %own : !names
  }
  // Examples are parsed fastest in batches.
  %chunks = dtf.data.batch %records size 256 : (!names) -> !dtf.dataset<!texts>
  %parsed = dtf.data.map %chunks : (!dtf.dataset<!texts>) -> !row_batches {
  ^bb0(%chunk: !texts):
    %fields:3 = dtf.parse_example %chunk [dense "site", dense "advertiser", dense "click"]
        : (!texts) -> (!texts, !texts, !floats)
    dtf.yield %fields#0, %fields#1, %fields#2 : !texts, !texts, !floats
  }
  %rows = dtf.data.unbatch %parsed : (!row_batches) -> !rows
  return %rows : !rows
}

func.func private @hashed(%rows: !row_batches) -> !batches {
  %hashed = dtf.data.map %rows parallel 2 : (!row_batches) -> !batches {
  ^bb0(%sites: !texts, %advertisers: !texts, %clicks: !floats):
    %site_ids = dtf.hash farm %sites buckets 8192 : (!texts) -> !ids
    %advertiser_ids = dtf.hash farm %advertisers buckets 8192 : (!texts) -> !ids
    dtf.yield %site_ids, %advertiser_ids, %clicks : !ids, !ids, !floats
  }
  return %hashed : !batches
}

// The logit of a click, as in a factorization machine: a term for each name, and one for the pair.
func.func private @logits(%sites: !ids, %advertisers: !ids) -> !floats {
  %variable = dtf.variable "embeddings" : !table
  %table, %read = dtf.read %variable : !table
  %site = dtf.gather %table[%sites] axis 0 : (!table, !ids) -> !vectors
  %advertiser = dtf.gather %table[%advertisers] axis 0 : (!table, !ids) -> !vectors
  %alone = dtf.add %site, %advertiser : !vectors
  %together = dtf.mul %site, %advertiser : !vectors
  %terms = dtf.add %alone, %together : !vectors
  %logits = dtf.reduce sum %terms axes [1] : (!vectors) -> !floats
  return %logits : !floats
}

func.func @init() {
  %variable = dtf.variable "embeddings" : !table
  %zeros = dtf.constant dense<0.0> : !table
  dtf.assign %variable, %zeros : !table
  %step = dtf.variable "global_step" : tensor<i64>
  %zero = dtf.constant dense<0> : tensor<i64>
  dtf.assign %step, %zero : tensor<i64>
  return
}

func.func @main() -> !f {
  %input = dtf.data.pipeline "train" : !input {
    %csv = func.call @csv_rows() : () -> !rows
    %examples = func.call @example_rows() : () -> !rows
    %rows = dtf.data.concat %csv, %examples : (!rows, !rows) -> !rows
    %mixed = dtf.data.shuffle %rows buffer 1000 seed 1 : !rows
    %epochs = dtf.data.repeat %mixed count 4 : !rows
    %batches = dtf.data.batch %epochs size 64 : (!rows) -> !row_batches
    %ids = func.call @hashed(%batches) : (!row_batches) -> !batches
    %early = dtf.data.prefetch %ids : !batches
    dtf.yield %early : !batches
  }
  %sites, %advertisers, %clicks, %taken = dtf.data.next %input : !input
  %logits = call @logits(%sites, %advertisers) : (!ids, !ids) -> !floats

  // The logistic loss: log(1 + exp(logit)) - click * logit.
  %odds = dtf.exp %logits : !floats
  %normalizer = dtf.log1p %odds : !floats
  %evidence = dtf.mul %clicks, %logits : !floats
  %losses = dtf.sub %normalizer, %evidence : !floats
  %loss = dtf.reduce mean %losses axes [0] : (!floats) -> !f
  %step = dtf.variable "global_step" : tensor<i64>
  %rate = dtf.constant dense<0.2> : !f
  dtf.minimize %loss by adagrad(%rate) counting %step : !f, !f
  return %loss : !f
}

// How often the model is right about the first worker's CSV rows.
func.func @test() -> !f {
  %input = dtf.data.pipeline private "test" : !input {
    %rows = func.call @csv_rows() : () -> !rows
    %all = dtf.data.batch %rows size 100000 : (!rows) -> !row_batches
    %ids = func.call @hashed(%all) : (!row_batches) -> !batches
    dtf.yield %ids : !batches
  }
  %sites, %advertisers, %clicks, %taken = dtf.data.next %input : !input
  %logits = call @logits(%sites, %advertisers) : (!ids, !ids) -> !floats
  %chances = dtf.sigmoid %logits : !floats
  %guesses = dtf.round %chances : !floats
  %is_right = dtf.compare eq %guesses, %clicks : (!floats, !floats) -> tensor<?xi1>
  %scores = dtf.cast %is_right : (tensor<?xi1>) -> !floats
  %accuracy = dtf.reduce mean %scores axes [0] : (!floats) -> !f
  return %accuracy : !f
}
