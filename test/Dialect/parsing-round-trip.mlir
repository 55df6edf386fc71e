// RUN: dtf-opt %s | dtf-opt | FileCheck %s
// RUN: dtf-opt %s --mlir-print-op-generic | dtf-opt | FileCheck %s

!text = tensor<!dtf.string>
!texts = tensor<?x!dtf.string>
!ids = tensor<?xi64>

// CHECK-LABEL: @parsers
// CHECK: dtf.parse_example %{{.+}} [sparse "ids", dense "label" else %{{.+}}] :
// CHECK: dtf.parse_example sequences %{{.+}} [ragged_list "words"] :
// CHECK: dtf.parse_csv %{{.+}} else(%{{.+}}) delimiter ";" missing "NA" columns [3] unquoted :
// CHECK: dtf.decode_raw %{{.+}} length %{{.+}} big_endian :
// CHECK: dtf.decode_image %{{.+}} window(%{{.+}} : tensor<4xi64>) channels 3 ratio 2 accurate :
func.func @parsers(%one: !text, %many: !texts, %zero: tensor<f32>, %n: tensor<i64>, %box: tensor<4xi64>) {
  %a:4 = dtf.parse_example %many [sparse "ids", dense "label" else %zero]
      : (!texts, tensor<f32>) -> (tensor<?x2xi64>, !texts, tensor<2xi64>, tensor<?x3xf32>)
  %b:3 = dtf.parse_example sequences %one [ragged_list "words"] : (!text) -> (!texts, !ids, !ids)
  %c = dtf.parse_csv %many else(%zero) delimiter ";" missing "NA" columns [3] unquoted
      : (!texts, tensor<f32>) -> tensor<?xf32>
  %d = dtf.parse_number %many : (!texts) -> !ids
  %e:2 = dtf.parse_tensor %one : tensor<?xf32>, !ids
  %f = dtf.decode_raw %one length %n big_endian : (!text) -> tensor<?xi16>
  %g = dtf.decode_image %one window(%box : tensor<4xi64>) channels 3 ratio 2 accurate : tensor<?x?x3xui8>
  %h:2 = dtf.read_file %one
  %i:2 = dtf.match_files %one : !text -> !texts
  return
}

// CHECK-LABEL: @readers
// CHECK: dtf.record_reader private "r" of fixed_length compression "GZIP" header 1 length 2 footer 3 hop 4 :
// CHECK: dtf.staging_area "a" capacity 2 bytes 100 keyed :
// CHECK: dtf.stage %{{.+}}[%{{.+}}] (%{{.+}} : tensor<i64>) fields [1] width 2
// CHECK: dtf.unstage %{{.+}}[%{{.+}}] fields [1] peeks : (tensor<i64>)
func.func @readers(%q: !dtf.queue<!text>, %n: tensor<i64>, %v: !dtf.variable<tensor<i32>>, %at: tensor<?x1xi64>, %ids: !ids) {
  %r = dtf.record_reader private "r" of fixed_length compression "GZIP" header 1 length 2 footer 3 hop 4 : !dtf.reader
  %a:3 = dtf.reader_read %r from %q count %n : !dtf.queue<!text> -> !texts
  %b:3 = dtf.reader_progress %r
  %c:2 = dtf.is_closed %q : !dtf.queue<!text>
  %d:2 = dtf.count_up_to %v, 3 : tensor<i32>
  %area = dtf.staging_area "a" capacity 2 bytes 100 keyed : !dtf.area
  dtf.stage %area[%n] (%n : tensor<i64>) fields [1] width 2
  %e:3 = dtf.unstage %area[%n] fields [1] peeks : (tensor<i64>)
  %f:3 = dtf.staged_count %area
  %g:2 = dtf.stage_sparse %area(%at, %ids, %ids) : tensor<?x1xi64>, !ids, !ids -> tensor<i64>
  %h:4 = dtf.unstage_sparse %area[%ids] : !ids -> tensor<?x2xi64>, !ids, !ids
  dtf.clear %area : !dtf.area
  return
}
