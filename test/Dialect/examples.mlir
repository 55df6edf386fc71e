// One example of each op, which scripts/write_references.py copies into docs/dialect.md.
// RUN: dtf-opt %s | dtf-opt -o /dev/null

func.func @neg(%x: tensor<4xf32>) {
  %y = dtf.neg %x : tensor<4xf32>
  return
}

func.func @abs(%x: tensor<4xf32>) {
  %y = dtf.abs %x : tensor<4xf32>
  return
}

func.func @sign(%x: tensor<4xf32>) {
  %y = dtf.sign %x : tensor<4xf32>
  return
}

func.func @floor(%x: tensor<4xf32>) {
  %y = dtf.floor %x : tensor<4xf32>
  return
}

func.func @ceil(%x: tensor<4xf32>) {
  %y = dtf.ceil %x : tensor<4xf32>
  return
}

func.func @round(%x: tensor<4xf32>) {
  %y = dtf.round %x : tensor<4xf32>
  return
}

func.func @sqrt(%x: tensor<4xf32>) {
  %y = dtf.sqrt %x : tensor<4xf32>
  return
}

func.func @exp(%x: tensor<4xf32>) {
  %y = dtf.exp %x : tensor<4xf32>
  return
}

func.func @expm1(%x: tensor<4xf32>) {
  %y = dtf.expm1 %x : tensor<4xf32>
  return
}

func.func @log(%x: tensor<4xf32>) {
  %y = dtf.log %x : tensor<4xf32>
  return
}

func.func @log1p(%x: tensor<4xf32>) {
  %y = dtf.log1p %x : tensor<4xf32>
  return
}

func.func @sin(%x: tensor<4xf32>) {
  %y = dtf.sin %x : tensor<4xf32>
  return
}

func.func @cos(%x: tensor<4xf32>) {
  %y = dtf.cos %x : tensor<4xf32>
  return
}

func.func @tan(%x: tensor<4xf32>) {
  %y = dtf.tan %x : tensor<4xf32>
  return
}

func.func @asin(%x: tensor<4xf32>) {
  %y = dtf.asin %x : tensor<4xf32>
  return
}

func.func @acos(%x: tensor<4xf32>) {
  %y = dtf.acos %x : tensor<4xf32>
  return
}

func.func @atan(%x: tensor<4xf32>) {
  %y = dtf.atan %x : tensor<4xf32>
  return
}

func.func @sinh(%x: tensor<4xf32>) {
  %y = dtf.sinh %x : tensor<4xf32>
  return
}

func.func @cosh(%x: tensor<4xf32>) {
  %y = dtf.cosh %x : tensor<4xf32>
  return
}

func.func @tanh(%x: tensor<4xf32>) {
  %y = dtf.tanh %x : tensor<4xf32>
  return
}

func.func @sigmoid(%x: tensor<4xf32>) {
  %y = dtf.sigmoid %x : tensor<4xf32>
  return
}

func.func @erf(%x: tensor<4xf32>) {
  %y = dtf.erf %x : tensor<4xf32>
  return
}

func.func @erfc(%x: tensor<4xf32>) {
  %y = dtf.erfc %x : tensor<4xf32>
  return
}

func.func @not(%mask: tensor<4xi1>) {
  %y = dtf.not %mask : tensor<4xi1>
  return
}

func.func @add(%x: tensor<2x4xf32>, %row: tensor<4xf32>) {
  %z = dtf.add %x, %row : (tensor<2x4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
  return
}

func.func @sub(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  %z = dtf.sub %x, %y : tensor<4xf32>
  return
}

func.func @mul(%x: tensor<2x4xf32>, %row: tensor<4xf32>) {
  %z = dtf.mul %x, %row : (tensor<2x4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
  return
}

func.func @div(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  %z = dtf.div %x, %y : tensor<4xf32>
  return
}

func.func @pow(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  %z = dtf.pow %x, %y : tensor<4xf32>
  return
}

func.func @maximum(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  %z = dtf.maximum %x, %y : tensor<4xf32>
  return
}

func.func @minimum(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  %z = dtf.minimum %x, %y : tensor<4xf32>
  return
}

func.func @atan2(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  %z = dtf.atan2 %x, %y : tensor<4xf32>
  return
}

func.func @rem(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  %z = dtf.rem %x, %y : tensor<4xi32>
  return
}

func.func @floor_div(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  %z = dtf.floor_div %x, %y : tensor<4xi32>
  return
}

func.func @floor_mod(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  %z = dtf.floor_mod %x, %y : tensor<4xi32>
  return
}

func.func @and(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  %z = dtf.and %x, %y : tensor<4xi32>
  return
}

func.func @or(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  %z = dtf.or %x, %y : tensor<4xi32>
  return
}

func.func @xor(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  %z = dtf.xor %x, %y : tensor<4xi32>
  return
}

func.func @shift_left(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  %z = dtf.shift_left %x, %y : tensor<4xi32>
  return
}

func.func @shift_right(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  %z = dtf.shift_right %x, %y : tensor<4xi32>
  return
}

func.func @compare(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  %less = dtf.compare lt %x, %y : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  return
}

func.func @select(%mask: tensor<4xi1>, %x: tensor<4xf32>, %y: tensor<4xf32>) {
  %chosen = dtf.select %mask, %x, %y
      : (tensor<4xi1>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

func.func @cast(%x: tensor<4xf32>) {
  %whole = dtf.cast %x : (tensor<4xf32>) -> tensor<4xi32>
  return
}

func.func @bitcast(%x: tensor<4xf32>) {
  %bits = dtf.bitcast %x : (tensor<4xf32>) -> tensor<4xi32>
  return
}

func.func @constant() {
  %pair = dtf.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return
}

func.func @identity(%x: tensor<4xf32>) {
  %moved = dtf.identity %x on "/job:ps" : tensor<4xf32>
  return
}

func.func @dim(%x: tensor<?x4xf32>) {
  %rows = dtf.dim %x axis 0 : tensor<?x4xf32>
  return
}

func.func @iota(%count: tensor<i64>) {
  %positions = dtf.iota sizes(%count) : tensor<?xi64>
  return
}

func.func @reshape(%x: tensor<6xf32>) {
  %matrix = dtf.reshape %x : (tensor<6xf32>) -> tensor<2x3xf32>
  return
}

func.func @broadcast(%row: tensor<4xf32>, %count: tensor<i64>) {
  %rows = dtf.broadcast %row sizes(%count) : (tensor<4xf32>) -> tensor<?x4xf32>
  return
}

func.func @sum_to(%x: tensor<?x4xf32>, %count: tensor<i64>) {
  %sums = dtf.sum_to %x sizes(%count) : tensor<?x4xf32>
  return
}

func.func @expand_dims(%x: tensor<4xf32>) {
  %column = dtf.expand_dims %x axes [1] : (tensor<4xf32>) -> tensor<4x1xf32>
  return
}

func.func @squeeze(%column: tensor<4x1xf32>) {
  %vector = dtf.squeeze %column axes [1] : (tensor<4x1xf32>) -> tensor<4xf32>
  return
}

func.func @transpose(%x: tensor<2x3xf32>) {
  %turned = dtf.transpose %x axes [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return
}

func.func @concat(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  %both = dtf.concat %x, %y axis 0 : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return
}

func.func @pack(%x: tensor<3xf32>, %y: tensor<3xf32>) {
  %rows = dtf.pack %x, %y axis 0 : (tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

func.func @to_string(%x: tensor<4xf32>) {
  %texts = dtf.to_string %x, "%.2f" : (tensor<4xf32>) -> tensor<4x!dtf.string>
  return
}

func.func @join_strings(%folder: tensor<!dtf.string>, %names: tensor<4x!dtf.string>) {
  %paths = dtf.join_strings %folder, %names
      : (tensor<!dtf.string>, tensor<4x!dtf.string>) -> tensor<4x!dtf.string>
  return
}

func.func @slice(%x: tensor<8xf32>, %start: tensor<i64>) {
  %every_other = dtf.slice %x from(%start) steps [2] : (tensor<8xf32>) -> tensor<4xf32>
  return
}

func.func @gather(%table: tensor<1000x8xf32>, %ids: tensor<3xi64>) {
  %rows = dtf.gather %table[%ids] axis 0 : (tensor<1000x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return
}

func.func @scatter(%base: tensor<10x8xf32>, %ids: tensor<3xi64>, %rows: tensor<3x8xf32>) {
  %sums = dtf.scatter add %base[%ids], %rows : tensor<10x8xf32>, tensor<3xi64>, tensor<3x8xf32>
  return
}

func.func @unique(%ids: tensor<9xi64>) {
  %distinct, %positions = dtf.unique %ids : (tensor<9xi64>) -> (tensor<?xi64>, tensor<9xi64>)
  return
}

func.func @nonzero(%mask: tensor<3x4xi1>) {
  %positions = dtf.nonzero %mask : (tensor<3x4xi1>) -> tensor<?x2xi64>
  return
}

func.func @matmul(%x: tensor<?x4xf32>, %w: tensor<8x4xf32>) {
  %y = dtf.matmul %x, %w transposed : (tensor<?x4xf32>, tensor<8x4xf32>) -> tensor<?x8xf32>
  return
}

func.func @widening_matmul(%x: tensor<2x4xui8>, %w: tensor<4x8xi8>) {
  %sums = dtf.widening_matmul %x, %w : (tensor<2x4xui8>, tensor<4x8xi8>) -> tensor<2x8xi32>
  return
}

func.func @reduce(%x: tensor<2x3xf32>) {
  %means = dtf.reduce mean %x axes [1] : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}

func.func @argmax(%logits: tensor<?x10xf32>) {
  %classes = dtf.argmax %logits axis 1 : (tensor<?x10xf32>) -> tensor<?xi64>
  return
}

func.func @argmin(%distances: tensor<?x10xf32>) {
  %nearest = dtf.argmin %distances axis 1 : (tensor<?x10xf32>) -> tensor<?xi64>
  return
}

func.func @softmax(%logits: tensor<?x10xf32>) {
  %chances = dtf.softmax %logits : tensor<?x10xf32>
  return
}

func.func @log_softmax(%logits: tensor<?x10xf32>) {
  %logs = dtf.log_softmax %logits : tensor<?x10xf32>
  return
}

func.func @cross_entropy(%logits: tensor<?x10xf32>, %labels: tensor<?x10xf32>) {
  %losses = dtf.cross_entropy %logits, %labels
      : (tensor<?x10xf32>, tensor<?x10xf32>) -> tensor<?xf32>
  return
}

func.func @scan(%lengths: tensor<?xi64>) {
  %starts = dtf.scan sum %lengths axis 0 exclusive : tensor<?xi64>
  return
}

func.func @top_k(%scores: tensor<2x10xf32>, %count: tensor<i64>) {
  %best = dtf.top_k %scores, %count : (tensor<2x10xf32>) -> tensor<2x?xi64>
  return
}

func.func @cholesky(%matrix: tensor<3x3xf32>) {
  %lower = dtf.cholesky %matrix : tensor<3x3xf32>
  return
}

func.func @lu(%matrix: tensor<3x3xf32>) {
  %factors, %order = dtf.lu %matrix : tensor<3x3xf32>
  return
}

func.func @triangular_solve(%b: tensor<3x1xf32>, %lower: tensor<3x3xf32>) {
  %x = dtf.triangular_solve %b by %lower : tensor<3x1xf32>, tensor<3x3xf32>
  return
}

func.func @conv(%image: tensor<1x8x8x3xf32>, %filter: tensor<3x3x3x16xf32>) {
  %y = dtf.conv %image, %filter strides [2, 2] padding same
      : (tensor<1x8x8x3xf32>, tensor<3x3x3x16xf32>) -> tensor<1x4x4x16xf32>
  return
}

func.func @widening_conv(%image: tensor<1x8x8x4xui8>, %filter: tensor<3x3x4x16xi8>, %zero: tensor<ui8>) {
  %sums = dtf.widening_conv %image, %filter fill %zero padding same
      : (tensor<1x8x8x4xui8>, tensor<3x3x4x16xi8>, tensor<ui8>) -> tensor<1x8x8x16xi32>
  return
}

func.func @conv_transpose(%dy: tensor<1x8x8x16xf32>, %filter: tensor<3x3x3x16xf32>) {
  %dx = dtf.conv_transpose %dy, %filter padding same
      : (tensor<1x8x8x16xf32>, tensor<3x3x3x16xf32>) -> tensor<1x8x8x3xf32>
  return
}

func.func @conv_filter(%image: tensor<1x8x8x3xf32>, %dy: tensor<1x8x8x16xf32>) {
  %dw = dtf.conv_filter %image, %dy padding same
      : (tensor<1x8x8x3xf32>, tensor<1x8x8x16xf32>) -> tensor<3x3x3x16xf32>
  return
}

func.func @pool(%image: tensor<1x8x8x3xf32>) {
  %y = dtf.pool max %image window [2, 2] strides [2, 2]
      : (tensor<1x8x8x3xf32>) -> tensor<1x4x4x3xf32>
  return
}

func.func @unpool(%dy: tensor<1x4x4x3xf32>) {
  %dx = dtf.unpool mean %dy window [2, 2] strides [2, 2]
      : (tensor<1x4x4x3xf32>) -> tensor<1x8x8x3xf32>
  return
}

func.func @fused_matmul(%x: tensor<?x4xf32>, %w: tensor<4x8xf32>, %bias: tensor<8xf32>) {
  %relu6 = dtf.fused_matmul %x, %w plus %bias within 0.0, 6.0
      : (tensor<?x4xf32>, tensor<4x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
  return
}

func.func @fused_conv(%image: tensor<1x8x8x4xf32>,
                      %filter: tensor<1x1x4x8xf32>,
                      %bias: tensor<8xf32>,
                      %shortcut: tensor<1x8x8x8xf32>) {
  %y = dtf.fused_conv %image, %filter plus %bias onto %shortcut within 0.0, 6.0
      : (tensor<1x8x8x4xf32>, tensor<1x1x4x8xf32>, tensor<8xf32>, tensor<1x8x8x8xf32>)
      -> tensor<1x8x8x8xf32>
  return
}

func.func @attention(%q: tensor<1x8x?x64xf32>, %k: tensor<1x2x?x64xf32>, %v: tensor<1x2x?x64xf32>) {
  %y = dtf.attention %q, %k, %v scale 0.125 causal
      : (tensor<1x8x?x64xf32>, tensor<1x2x?x64xf32>, tensor<1x2x?x64xf32>) -> tensor<1x8x?x64xf32>
  return
}

func.func @attention_gradient(%q: tensor<1x2x5x8xf32>,
                              %k: tensor<1x2x9x8xf32>,
                              %v: tensor<1x2x9x8xf32>,
                              %dy: tensor<1x2x5x8xf32>) {
  %dk = dtf.attention_gradient of [1] %q, %k, %v scale 0.25 given %dy
      : (tensor<1x2x5x8xf32>, tensor<1x2x9x8xf32>, tensor<1x2x9x8xf32>, tensor<1x2x5x8xf32>)
      -> tensor<1x2x9x8xf32>
  return
}

func.func @quantized_matmul(%x: tensor<?x64xf32>, %weights: tensor<8x2x16xui8>, %scales: tensor<8x2xf32>) {
  %y = dtf.quantized_matmul %x, %weights bits 4 scales %scales
      : (tensor<?x64xf32>, tensor<8x2x16xui8>, tensor<8x2xf32>) -> tensor<?x8xf32>
  return
}

func.func @rotary(%x: tensor<1x?x9x64xf32>, %cos: tensor<1x1x?x64xf32>, %sin: tensor<1x1x?x64xf32>) {
  %y = dtf.rotary %x axes [0, 2, 1, 3] cosines %cos sines %sin negating
      : (tensor<1x?x9x64xf32>, tensor<1x1x?x64xf32>, tensor<1x1x?x64xf32>) -> tensor<1x9x?x64xf32>
  return
}

func.func @variable() {
  %weights = dtf.variable "weights" on "/job:ps" : tensor<784x10xf32>
  return
}

func.func @read(%weights: !dtf.variable<tensor<784x10xf32>>) {
  %value, %done = dtf.read %weights : tensor<784x10xf32>
  return
}

func.func @refresh(%snapshot: tensor<784x10xf32>, %weights: !dtf.variable<tensor<784x10xf32>>) {
  %latest, %done = dtf.refresh %snapshot from %weights : tensor<784x10xf32>
  return
}

func.func @is_initialized(%weights: !dtf.variable<tensor<784x10xf32>>) {
  %has_value, %done = dtf.is_initialized %weights : tensor<784x10xf32>
  return
}

func.func @version(%weights: !dtf.variable<tensor<784x10xf32>>) {
  %writes, %done = dtf.version %weights : tensor<784x10xf32>
  return
}

func.func @assign(%weights: !dtf.variable<tensor<784x10xf32>>, %value: tensor<784x10xf32>) {
  %done = dtf.assign %weights, %value : tensor<784x10xf32>
  return
}

func.func @assign_add(%counter: !dtf.variable<tensor<i64>>, %one: tensor<i64>) {
  %done = dtf.assign_add %counter, %one : tensor<i64>
  return
}

func.func @assign_sub(%weights: !dtf.variable<tensor<784x10xf32>>, %step: tensor<784x10xf32>, %read: !dtf.token) {
  %done = dtf.assign_sub %weights, %step after(%read) : tensor<784x10xf32>
  return
}

func.func @assign_rows(%table: !dtf.variable<tensor<10x8xf32>>, %ids: tensor<3xi64>, %rows: tensor<3x8xf32>) {
  %done = dtf.assign_rows add %table[%ids], %rows
      : tensor<10x8xf32>, tensor<3xi64>, tensor<3x8xf32>
  return
}

func.func @update(%weights: !dtf.variable<tensor<4xf32>>) {
  %new, %done = dtf.update %weights : tensor<4xf32> {
  ^bb0(%old: tensor<4xf32>):
    %root = dtf.sqrt %old : tensor<4xf32>
    dtf.yield %root : tensor<4xf32>
  }
  return
}

func.func @random_uniform() {
  %x, %done = dtf.random_uniform seed 7 : tensor<2x3xf32>
  return
}

func.func @random_normal(%rows: tensor<i64>) {
  %x, %done = dtf.random_normal sizes(%rows) : tensor<?x3xf32>
  return
}

func.func @random_truncated_normal(%key: tensor<3xi64>) {
  %x, %done = dtf.random_truncated_normal key %key : tensor<2x3xf32>
  return
}

func.func @random_int(%one: tensor<i64>, %seven: tensor<i64>) {
  %dice, %done = dtf.random_int %one to %seven : tensor<5xi64>
  return
}

func.func @print(%loss: tensor<f32>) {
  %done = dtf.print "the loss is"(%loss : tensor<f32>)
  return
}

func.func @assert(%is_finite: tensor<i1>, %loss: tensor<f32>) {
  %done = dtf.assert %is_finite, "the loss has diverged"(%loss : tensor<f32>) : tensor<i1>
  return
}

func.func @task_index() {
  %index = dtf.task_index
  return
}

func.func @join(%first: !dtf.token, %second: !dtf.token) {
  %both = dtf.join(%first, %second)
  return
}

func.func @await(%x: tensor<4xf32>) {
  %done = dtf.await %x : tensor<4xf32>
  return
}

func.func @carried(%zero: tensor<i64>) {
  %past = dtf.carried "cache" sizes(%zero) : tensor<?x64xf32>
  return
}

func.func @carry(%present: tensor<?x64xf32>) {
  %done = dtf.carry "cache", %present : tensor<?x64xf32>
  return
}

func.func @extend(%past: tensor<?x64xf32>, %new: tensor<?x64xf32>) {
  %present = dtf.extend %past, %new : tensor<?x64xf32>
  return
}

func.func @edit_strings(%words: tensor<?x!dtf.string>) {
  %lower = dtf.edit_strings lower %words utf8 : tensor<?x!dtf.string>
  return
}

func.func @string_length(%words: tensor<?x!dtf.string>) {
  %lengths = dtf.string_length %words utf8 : (tensor<?x!dtf.string>) -> tensor<?xi64>
  return
}

func.func @substring(%words: tensor<?x!dtf.string>, %zero: tensor<i64>, %three: tensor<i64>) {
  %prefixes = dtf.substring %words from %zero length %three
      : (tensor<?x!dtf.string>, tensor<i64>, tensor<i64>) -> tensor<?x!dtf.string>
  return
}

func.func @regex_match(%words: tensor<?x!dtf.string>, %pattern: tensor<!dtf.string>) {
  %matches = dtf.regex_match %words, %pattern : (tensor<?x!dtf.string>) -> tensor<?xi1>
  return
}

func.func @regex_replace(%words: tensor<?x!dtf.string>, %pattern: tensor<!dtf.string>, %blank: tensor<!dtf.string>) {
  %clean = dtf.regex_replace %words, %pattern by %blank : tensor<?x!dtf.string>
  return
}

func.func @hash(%words: tensor<?x!dtf.string>) {
  %ids = dtf.hash farm %words buckets 1000 : (tensor<?x!dtf.string>) -> tensor<?xi64>
  return
}

func.func @cross(%city: tensor<?x!dtf.string>, %day: tensor<?xi64>) {
  %indices, %ids, %shape = dtf.cross dense(%city, %day) buckets 1000
      : (tensor<?x!dtf.string>, tensor<?xi64>) -> (tensor<?x2xi64>, tensor<?xi64>, tensor<2xi64>)
  return
}

func.func @split_strings(%lines: tensor<?x!dtf.string>, %space: tensor<!dtf.string>) {
  %indices, %words, %shape = dtf.split_strings %lines at %space skips_empty
      : (tensor<?x!dtf.string>, tensor<!dtf.string>)
      -> (tensor<?x2xi64>, tensor<?x!dtf.string>, tensor<2xi64>)
  return
}

func.func @join_segments(%words: tensor<?x1x!dtf.string>, %line_numbers: tensor<?xi64>, %count: tensor<i64>) {
  %lines = dtf.join_segments %words by %line_numbers count %count separator " "
      : (tensor<?x1x!dtf.string>, tensor<?xi64>, tensor<i64>) -> tensor<?x1x!dtf.string>
  return
}

func.func @ngrams(%words: tensor<?x!dtf.string>, %splits: tensor<?xi64>) {
  %pairs, %pair_splits = dtf.ngrams %words splits %splits widths [2] separator " "
      : (tensor<?x!dtf.string>, tensor<?xi64>) -> (tensor<?x!dtf.string>, tensor<?xi64>)
  return
}

func.func @decode_utf8(%words: tensor<?x!dtf.string>) {
  %splits, %points, %starts = dtf.decode_utf8 %words errors strict
      : (tensor<?x!dtf.string>) -> (tensor<?xi64>, tensor<?xi32>, tensor<?xi64>)
  return
}

func.func @encode_utf8(%points: tensor<?xi32>, %splits: tensor<?xi64>) {
  %words = dtf.encode_utf8 %points splits %splits errors strict
      : (tensor<?xi32>, tensor<?xi64>) -> tensor<?x!dtf.string>
  return
}

func.func @search_sorted(%ages: tensor<?xf32>, %boundaries: tensor<5xf32>) {
  %buckets = dtf.search_sorted %ages in %boundaries
      : (tensor<?xf32>, tensor<5xf32>) -> tensor<?xi64>
  return
}

func.func @non_max_suppression(%boxes: tensor<?x4xf32>,
                               %scores: tensor<?xf32>,
                               %ten: tensor<i64>,
                               %half: tensor<f32>,
                               %zero: tensor<f32>) {
  %picked, %picked_scores = dtf.non_max_suppression %boxes, %scores
      count %ten overlap %half threshold %zero sigma %zero
      : (tensor<?x4xf32>, tensor<?xf32>) -> (tensor<?xi64>, tensor<?xf32>)
  return
}

func.func @random_permutation(%count: tensor<i64>) {
  %order, %done = dtf.random_permutation sizes(%count) seed 1 : tensor<?xi64>
  return
}

func.func @sample_candidates(%labels: tensor<?x1xi64>) {
  %candidates, %class_counts, %candidate_counts, %done = dtf.sample_candidates log_uniform %labels
      count 64 range 50000 unique
      : tensor<?x1xi64> -> tensor<64xi64>, tensor<?x1xf32>, tensor<64xf32>
  return
}

func.func @list() {
  %empty = dtf.list : tensor<?x!dtf.box<tensor<4xf32>>>
  return
}

func.func @append(%list: tensor<?x!dtf.box<tensor<4xf32>>>, %item: tensor<4xf32>) {
  %longer = dtf.append %list, %item : tensor<?x!dtf.box<tensor<4xf32>>>, tensor<4xf32>
  return
}

func.func @item(%list: tensor<?x!dtf.box<tensor<4xf32>>>, %index: tensor<i64>) {
  %item = dtf.item %list[%index] : tensor<?x!dtf.box<tensor<4xf32>>> -> tensor<4xf32>
  return
}

func.func @stack(%list: tensor<?x!dtf.box<tensor<4xf32>>>) {
  %rows = dtf.stack %list : (tensor<?x!dtf.box<tensor<4xf32>>>) -> tensor<?x4xf32>
  return
}

func.func @unstack(%rows: tensor<?x4xf32>) {
  %list = dtf.unstack %rows : (tensor<?x4xf32>) -> tensor<?x!dtf.box<tensor<4xf32>>>
  return
}

func.func @zero_items(%list: tensor<?x!dtf.box<tensor<4xf32>>>) {
  %zeros = dtf.zero_items %list : tensor<?x!dtf.box<tensor<4xf32>>>
  return
}

func.func @array(%list: tensor<?x!dtf.box<tensor<4xf32>>>) {
  %array, %done = dtf.array %list grows : tensor<?x!dtf.box<tensor<4xf32>>>
  return
}

func.func @shadow(%array: tensor<!dtf.box>) {
  %gradients, %done = dtf.shadow %array, "gradients"
  return
}

func.func @load(%array: tensor<!dtf.box>) {
  %list, %done = dtf.load %array : tensor<?x!dtf.box<tensor<4xf32>>>
  return
}

func.func @store(%array: tensor<!dtf.box>, %indices: tensor<?xi64>, %list: tensor<?x!dtf.box<tensor<4xf32>>>) {
  %done = dtf.store %array[%indices], %list : tensor<?xi64>, tensor<?x!dtf.box<tensor<4xf32>>>
  return
}

func.func @push(%array: tensor<!dtf.box>, %item: tensor<4xf32>) {
  %done = dtf.push %array, %item : tensor<4xf32>
  return
}

func.func @pop(%array: tensor<!dtf.box>) {
  %item, %done = dtf.pop %array : tensor<4xf32>
  return
}

func.func @queue() {
  %queue = dtf.queue "examples" capacity 8 : !dtf.queue<tensor<4xf32>>
  return
}

func.func @table() {
  %table = dtf.table "scores" : !dtf.table<i64, tensor<f32>>
  return
}

func.func @accumulator() {
  %sums = dtf.accumulator "gradient" : !dtf.accumulator<tensor<8x2xf32>>
  return
}

func.func @enqueue(%queue: !dtf.queue<tensor<4xf32>>, %example: tensor<4xf32>) {
  %done = dtf.enqueue %queue(%example : tensor<4xf32>) : !dtf.queue<tensor<4xf32>>
  return
}

func.func @dequeue(%queue: !dtf.queue<tensor<4xf32>>, %size: tensor<i64>) {
  %batch, %done = dtf.dequeue %queue count %size : !dtf.queue<tensor<4xf32>> -> tensor<?x4xf32>
  return
}

func.func @close(%queue: !dtf.queue<tensor<4xf32>>) {
  %done = dtf.close %queue : !dtf.queue<tensor<4xf32>>
  return
}

func.func @count(%queue: !dtf.queue<tensor<4xf32>>) {
  %items, %done = dtf.count %queue : !dtf.queue<tensor<4xf32>>
  return
}

func.func @insert(%table: !dtf.table<i64, tensor<f32>>, %keys: tensor<?xi64>, %values: tensor<?xf32>) {
  %done = dtf.insert %table[%keys], %values
      : !dtf.table<i64, tensor<f32>>, tensor<?xi64>, tensor<?xf32>
  return
}

func.func @lookup(%table: !dtf.table<i64, tensor<f32>>, %keys: tensor<?xi64>, %zero: tensor<f32>) {
  %values, %done = dtf.lookup %table[%keys] else %zero
      : !dtf.table<i64, tensor<f32>>, tensor<?xi64>, tensor<f32> -> tensor<?xf32>
  return
}

func.func @entries(%table: !dtf.table<i64, tensor<f32>>) {
  %keys, %values, %done = dtf.entries %table
      : !dtf.table<i64, tensor<f32>> -> tensor<?xi64>, tensor<?xf32>
  return
}

func.func @accumulate(%sums: !dtf.accumulator<tensor<8x2xf32>>, %gradient: tensor<8x2xf32>, %step: tensor<i64>) {
  %done = dtf.accumulate %sums, %gradient step %step
      : !dtf.accumulator<tensor<8x2xf32>>, tensor<8x2xf32>
  return
}

func.func @take(%sums: !dtf.accumulator<tensor<8x2xf32>>, %workers: tensor<i64>) {
  %mean, %done = dtf.take %sums count %workers : !dtf.accumulator<tensor<8x2xf32>>
  return
}

func.func @set_step(%sums: !dtf.accumulator<tensor<8x2xf32>>, %step: tensor<i64>) {
  %done = dtf.set_step %sums, %step : !dtf.accumulator<tensor<8x2xf32>>
  return
}

func.func @sparse_matmul(%examples: tensor<?xi64>,
                         %ids: tensor<?xi64>,
                         %table: tensor<1000x8xf32>,
                         %batch: tensor<i64>) {
  %bags = dtf.sparse_matmul[%examples, %ids], %table count %batch
      : tensor<?xi64>, tensor<?xi64>, tensor<1000x8xf32> -> tensor<?x8xf32>
  return
}

func.func @argsort(%indices: tensor<?x2xi64>) {
  %order = dtf.argsort %indices : (tensor<?x2xi64>) -> tensor<?xi64>
  return
}

func.func @reshape_indices(%indices: tensor<?x2xi64>, %old: tensor<2xi64>, %new: tensor<1xi64>) {
  %flat, %shape = dtf.reshape_indices %indices from %old to %new
      : (tensor<?x2xi64>, tensor<2xi64>, tensor<1xi64>) -> (tensor<?x1xi64>, tensor<1xi64>)
  return
}

func.func @fill_empty_rows(%indices: tensor<?x2xi64>, %rows: tensor<i64>) {
  %filled, %empty, %positions = dtf.fill_empty_rows %indices count %rows
      : (tensor<?x2xi64>) -> (tensor<?x2xi64>, tensor<?xi1>, tensor<?xi64>)
  return
}

func.func @split_items(%values: tensor<?xf32>, %lengths: tensor<?xi64>) {
  %parts = dtf.split_items %values by %lengths
      : (tensor<?xf32>, tensor<?xi64>) -> tensor<?x!dtf.box<tensor<?xf32>>>
  return
}

func.func @concat_items(%parts: tensor<?x!dtf.box<tensor<?xf32>>>) {
  %values, %lengths = dtf.concat_items %parts
      : (tensor<?x!dtf.box<tensor<?xf32>>>) -> (tensor<?xf32>, tensor<?xi64>)
  return
}

func.func @encode_items(%list: tensor<?x!dtf.box<tensor<4xf32>>>) {
  %texts = dtf.encode_items %list : (tensor<?x!dtf.box<tensor<4xf32>>>) -> tensor<?x!dtf.string>
  return
}

func.func @decode_items(%texts: tensor<?x!dtf.string>) {
  %list = dtf.decode_items %texts : (tensor<?x!dtf.string>) -> tensor<?x!dtf.box<tensor<4xf32>>>
  return
}

func.func @accumulate_rows(%sums: !dtf.accumulator<tensor<8x2xf32>>,
                           %ids: tensor<?xi64>,
                           %rows: tensor<?x2xf32>,
                           %step: tensor<i64>) {
  %done = dtf.accumulate_rows %sums[%ids], %rows step %step
      : !dtf.accumulator<tensor<8x2xf32>>, tensor<?xi64>, tensor<?x2xf32>
  return
}

func.func @take_rows(%sums: !dtf.accumulator<tensor<8x2xf32>>, %workers: tensor<i64>) {
  %ids, %rows, %done = dtf.take_rows %sums count %workers
      : !dtf.accumulator<tensor<8x2xf32>> -> tensor<?xi64>, tensor<?x2xf32>
  return
}

func.func @meeting() {
  %meeting = dtf.meeting "gradients" : !dtf.meeting
  return
}

func.func @offer(%meeting: !dtf.meeting, %gradient: tensor<4xf32>) {
  %done = dtf.offer %meeting(%gradient : tensor<4xf32>)
  return
}

func.func @meet(%meeting: !dtf.meeting) {
  %replicas, %done = dtf.meet %meeting quorum 2 : tensor<2xi64>
  return
}

func.func @total(%meeting: !dtf.meeting, %replicas: tensor<2xi64>, %own: tensor<4xf32>) {
  %sum, %done = dtf.total %meeting of %replicas or %own
      : tensor<2xi64>, tensor<4xf32> -> tensor<4xf32>
  return
}

func.func @replica() {
  %number = dtf.replica
  return
}

func.func @claim(%meeting: !dtf.meeting, %replicas: tensor<2xi64>) {
  %won, %sum, %done = dtf.claim %meeting of %replicas : tensor<2xi64> -> tensor<4xf32>
  return
}

func.func @release(%meeting: !dtf.meeting, %updated: !dtf.token) {
  %done = dtf.release %meeting after(%updated)
  return
}

func.func @data_slices(%vector: tensor<100xi64>) {
  %numbers = dtf.data.slices %vector : (tensor<100xi64>) -> !dtf.dataset<tensor<i64>>
  return
}

func.func @data_range() {
  %evens = dtf.data.range from 0 to 100 step 2
  return
}

func.func @data_lines(%files: tensor<?x!dtf.string>) {
  %lines = dtf.data.lines %files : tensor<?x!dtf.string>
  return
}

func.func @data_tfrecords(%files: tensor<?x!dtf.string>) {
  %records = dtf.data.tfrecords %files compression "GZIP" : tensor<?x!dtf.string>
  return
}

func.func @data_fixed_records(%files: tensor<?x!dtf.string>) {
  %images = dtf.data.fixed_records %files bytes 784 header 16 : tensor<?x!dtf.string>
  return
}

func.func @data_csv(%files: tensor<?x!dtf.string>, %zero: tensor<i64>) {
  %counts = dtf.data.csv %files defaults(%zero : tensor<i64>) header columns [3]
      : (tensor<?x!dtf.string>) -> !dtf.dataset<tensor<i64>>
  return
}

func.func @data_generate() {
  %ones = dtf.data.generate : !dtf.dataset<tensor<i64>> {
    dtf.yield
  } next {
    %one = dtf.constant dense<1> : tensor<i64>
    dtf.yield %one : tensor<i64>
  } finally {
    dtf.yield
  }
  return
}

func.func @data_take(%numbers: !dtf.dataset<tensor<i64>>) {
  %first = dtf.data.take %numbers count 10 : !dtf.dataset<tensor<i64>>
  return
}

func.func @data_skip(%numbers: !dtf.dataset<tensor<i64>>) {
  %rest = dtf.data.skip %numbers count 10 : !dtf.dataset<tensor<i64>>
  return
}

func.func @data_shard(%numbers: !dtf.dataset<tensor<i64>>, %worker: tensor<i64>) {
  %own = dtf.data.shard %numbers index %worker of 4 : !dtf.dataset<tensor<i64>>
  return
}

func.func @data_repeat(%numbers: !dtf.dataset<tensor<i64>>) {
  %epochs = dtf.data.repeat %numbers count 3 : !dtf.dataset<tensor<i64>>
  return
}

func.func @data_cache(%numbers: !dtf.dataset<tensor<i64>>) {
  %kept = dtf.data.cache %numbers : !dtf.dataset<tensor<i64>>
  return
}

func.func @data_ignore_errors(%numbers: !dtf.dataset<tensor<i64>>) {
  %sound = dtf.data.ignore_errors %numbers : !dtf.dataset<tensor<i64>>
  return
}

func.func @data_prefetch(%numbers: !dtf.dataset<tensor<i64>>) {
  %early = dtf.data.prefetch %numbers count 2 : !dtf.dataset<tensor<i64>>
  return
}

func.func @data_shuffle(%numbers: !dtf.dataset<tensor<i64>>) {
  %mixed = dtf.data.shuffle %numbers buffer 1000 seed 7 : !dtf.dataset<tensor<i64>>
  return
}

func.func @data_zip(%ids: !dtf.dataset<tensor<i64>>, %labels: !dtf.dataset<tensor<i64>>) {
  %pairs = dtf.data.zip %ids, %labels
      : (!dtf.dataset<tensor<i64>>, !dtf.dataset<tensor<i64>>)
      -> !dtf.dataset<tensor<i64>, tensor<i64>>
  return
}

func.func @data_concat(%first: !dtf.dataset<tensor<i64>>, %second: !dtf.dataset<tensor<i64>>) {
  %all = dtf.data.concat %first, %second
      : (!dtf.dataset<tensor<i64>>, !dtf.dataset<tensor<i64>>) -> !dtf.dataset<tensor<i64>>
  return
}

func.func @data_batch(%numbers: !dtf.dataset<tensor<i64>>) {
  %batches = dtf.data.batch %numbers size 32
      : (!dtf.dataset<tensor<i64>>) -> !dtf.dataset<tensor<?xi64>>
  return
}

func.func @data_unbatch(%batches: !dtf.dataset<tensor<?xi64>>) {
  %numbers = dtf.data.unbatch %batches
      : (!dtf.dataset<tensor<?xi64>>) -> !dtf.dataset<tensor<i64>>
  return
}

func.func @data_map(%numbers: !dtf.dataset<tensor<i64>>) {
  %squares = dtf.data.map %numbers parallel 2 : !dtf.dataset<tensor<i64>> {
  ^bb0(%x: tensor<i64>):
    %square = dtf.mul %x, %x : tensor<i64>
    dtf.yield %square : tensor<i64>
  }
  return
}

func.func @data_filter(%numbers: !dtf.dataset<tensor<i64>>) {
  %others = dtf.data.filter %numbers : !dtf.dataset<tensor<i64>> {
  ^bb0(%x: tensor<i64>):
    %is_not_zero = dtf.cast %x : (tensor<i64>) -> tensor<i1>
    dtf.yield %is_not_zero : tensor<i1>
  }
  return
}

func.func @data_interleave(%names: !dtf.dataset<tensor<!dtf.string>>) {
  %lines = dtf.data.interleave %names cycle 4 : !dtf.dataset<tensor<!dtf.string>> {
  ^bb0(%name: tensor<!dtf.string>):
    %own = dtf.data.lines %name : tensor<!dtf.string>
    dtf.yield %own : !dtf.dataset<tensor<!dtf.string>>
  }
  return
}

func.func @data_scan(%numbers: !dtf.dataset<tensor<i64>>, %zero: tensor<i64>) {
  %totals = dtf.data.scan %numbers from(%zero : tensor<i64>) : !dtf.dataset<tensor<i64>> {
  ^bb0(%total: tensor<i64>, %x: tensor<i64>):
    %sum = dtf.add %total, %x : tensor<i64>
    dtf.yield %sum, %sum : tensor<i64>, tensor<i64>
  }
  return
}

func.func @data_group(%numbers: !dtf.dataset<tensor<i64>>) {
  %equal_pairs = dtf.data.group %numbers
      : (!dtf.dataset<tensor<i64>>) -> !dtf.dataset<tensor<?xi64>> {
  ^bb0(%x: tensor<i64>):
    dtf.yield %x : tensor<i64>
  } size {
  ^bb0(%key: tensor<i64>):
    %two = dtf.constant dense<2> : tensor<i64>
    dtf.yield %two : tensor<i64>
  } reduce {
  ^bb0(%key: tensor<i64>, %window: !dtf.dataset<tensor<i64>>):
    %pair = dtf.data.batch %window size 2
      : (!dtf.dataset<tensor<i64>>) -> !dtf.dataset<tensor<?xi64>>
    dtf.yield %pair : !dtf.dataset<tensor<?xi64>>
  }
  return
}

func.func @data_iterator() {
  %input = dtf.data.iterator "input" : !dtf.iterator<tensor<i64>>
  return
}

func.func @data_pipeline() {
  %input = dtf.data.pipeline "input" : !dtf.iterator<tensor<i64>> {
    %numbers = dtf.data.range to 100
    dtf.yield %numbers : !dtf.dataset<tensor<i64>>
  }
  return
}

func.func @data_start(%input: !dtf.iterator<tensor<i64>>, %numbers: !dtf.dataset<tensor<i64>>) {
  %done = dtf.data.start %input, %numbers : !dtf.iterator<tensor<i64>>, !dtf.dataset<tensor<i64>>
  return
}

func.func @data_next(%input: !dtf.iterator<tensor<i64>>) {
  %number, %done = dtf.data.next %input : !dtf.iterator<tensor<i64>>
  return
}

func.func @data_handle(%input: !dtf.iterator<tensor<i64>>) {
  %text = dtf.data.handle %input : !dtf.iterator<tensor<i64>>
  return
}

func.func @data_find(%text: tensor<!dtf.string>) {
  %input = dtf.data.find %text : !dtf.iterator<tensor<i64>>
  return
}

func.func @weights() {
  %w = dtf.weights "6f1e03b2c4d5a69788f0e1d2" in "model.weights.npz" : tensor<784x10xf32>
  return
}

func.func @summary(%loss: tensor<f32>) {
  %done = dtf.summary scalar "loss", %loss : tensor<f32>
  return
}

func.func @save(%bias: tensor<10xf32>, %prefix: tensor<!dtf.string>) {
  %done = dtf.save(%bias) as ["bias"] parts [""] in %prefix : (tensor<10xf32>)
  return
}

func.func @restore(%prefix: tensor<!dtf.string>) {
  %bias, %done = dtf.restore ["bias"] parts [""] in %prefix : (tensor<10xf32>)
  return
}

func.func @merge_saved(%shards: tensor<2x!dtf.string>, %prefix: tensor<!dtf.string>) {
  %done = dtf.merge_saved %shards into %prefix : tensor<2x!dtf.string>
  return
}

func.func @parse_example(%records: tensor<?x!dtf.string>, %zero: tensor<i64>) {
  %pixels, %label = dtf.parse_example %records [dense "pixels", dense "label" else %zero]
      : (tensor<?x!dtf.string>, tensor<i64>) -> (tensor<?x784xf32>, tensor<?xi64>)
  return
}

func.func @parse_csv(%lines: tensor<?x!dtf.string>) {
  %ids, %prices = dtf.parse_csv %lines delimiter ";"
      : (tensor<?x!dtf.string>) -> (tensor<?xi64>, tensor<?xf32>)
  return
}

func.func @parse_number(%texts: tensor<?x!dtf.string>) {
  %numbers = dtf.parse_number %texts : (tensor<?x!dtf.string>) -> tensor<?xf32>
  return
}

func.func @parse_tensor(%bytes: tensor<!dtf.string>) {
  %elements, %shape = dtf.parse_tensor %bytes : tensor<?xf32>, tensor<?xi64>
  return
}

func.func @decode_raw(%bytes: tensor<!dtf.string>) {
  %samples = dtf.decode_raw %bytes big_endian : (tensor<!dtf.string>) -> tensor<?xi16>
  return
}

func.func @decode_image(%bytes: tensor<!dtf.string>) {
  %image = dtf.decode_image %bytes channels 3 : tensor<?x?x3xui8>
  return
}

func.func @read_file(%path: tensor<!dtf.string>) {
  %bytes, %done = dtf.read_file %path
  return
}

func.func @match_files(%pattern: tensor<!dtf.string>) {
  %paths, %done = dtf.match_files %pattern : tensor<!dtf.string> -> tensor<?x!dtf.string>
  return
}

func.func @record_reader() {
  %reader = dtf.record_reader "reader" of lines header 1 : !dtf.reader
  return
}

func.func @reader_read(%reader: !dtf.reader, %names: !dtf.queue<tensor<!dtf.string>>) {
  %key, %line, %done = dtf.reader_read %reader from %names
      : !dtf.queue<tensor<!dtf.string>> -> tensor<!dtf.string>
  return
}

func.func @reader_progress(%reader: !dtf.reader) {
  %records, %files, %done = dtf.reader_progress %reader
  return
}

func.func @is_closed(%queue: !dtf.queue<tensor<4xf32>>) {
  %closed, %done = dtf.is_closed %queue : !dtf.queue<tensor<4xf32>>
  return
}

func.func @count_up_to(%epochs: !dtf.variable<tensor<i64>>) {
  %epoch, %done = dtf.count_up_to %epochs, 3 : tensor<i64>
  return
}

func.func @staging_area() {
  %area = dtf.staging_area "batches" capacity 2 : !dtf.area
  return
}

func.func @stage(%area: !dtf.area, %batch: tensor<32x4xf32>) {
  %done = dtf.stage %area (%batch : tensor<32x4xf32>)
  return
}

func.func @unstage(%area: !dtf.area) {
  %key, %batch, %done = dtf.unstage %area : (tensor<32x4xf32>)
  return
}

func.func @staged_count(%area: !dtf.area) {
  %complete, %incomplete, %done = dtf.staged_count %area
  return
}

func.func @stage_sparse(%area: !dtf.area, %indices: tensor<?x1xi64>, %values: tensor<?xf32>, %shape: tensor<1xi64>) {
  %key, %done = dtf.stage_sparse %area(%indices, %values, %shape)
      : tensor<?x1xi64>, tensor<?xf32>, tensor<1xi64> -> tensor<i64>
  return
}

func.func @unstage_sparse(%area: !dtf.area, %keys: tensor<?xi64>) {
  %indices, %values, %shape, %done = dtf.unstage_sparse %area[%keys]
      : tensor<?xi64> -> tensor<?x2xi64>, tensor<?xf32>, tensor<2xi64>
  return
}

func.func @clear(%area: !dtf.area) {
  %done = dtf.clear %area : !dtf.area
  return
}

func.func @yield(%x: tensor<4xf32>) {
  %y = dtf.scope : (tensor<4xf32>) {
    dtf.yield %x : tensor<4xf32>
  }
  return
}

func.func @if(%flips: tensor<i1>, %x: tensor<4xf32>) {
  %y = dtf.if %flips : (tensor<4xf32>) {
    %negative = dtf.neg %x : tensor<4xf32>
    dtf.yield %negative : tensor<4xf32>
  } else {
    dtf.yield %x : tensor<4xf32>
  }
  return
}

func.func @condition(%goes_on: tensor<i1>) {
  dtf.while() : () -> () {
    dtf.condition(%goes_on)
  } do {
    dtf.yield
  }
  return
}

func.func @while(%start: tensor<f32>, %limit: tensor<f32>) {
  %power = dtf.while(%start) : (tensor<f32>) -> tensor<f32> {
  ^bb0(%x: tensor<f32>):
    %goes_on = dtf.compare lt %x, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    dtf.condition(%goes_on) %x : tensor<f32>
  } do {
  ^bb0(%x: tensor<f32>):
    %double = dtf.add %x, %x : tensor<f32>
    dtf.yield %double : tensor<f32>
  }
  return
}

func.func @undefined() {
  %nothing = dtf.undefined : tensor<4xf32>
  return
}

func.func @scope(%x: tensor<4xf32>) {
  %y = dtf.scope on "/job:worker/task:1" : (tensor<4xf32>) {
    %power = dtf.exp %x : tensor<4xf32>
    dtf.yield %power : tensor<4xf32>
  }
  return
}

func.func @callback(%x: tensor<4xf32>) {
  %y, %done = dtf.callback "pyfunc_0"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

func.func @box(%elements: tensor<?xf32>, %shape: tensor<?xi64>) {
  %boxed = dtf.box %elements as %shape : tensor<?xf32>, tensor<?xi64> -> tensor<!dtf.box>
  return
}

func.func @unbox(%boxed: tensor<!dtf.box>) {
  %matrix, %shape = dtf.unbox %boxed : tensor<!dtf.box> -> tensor<?x?xf32>, tensor<?xi64>
  return
}

func.func @gradients(%x: tensor<4xf32>) {
  %square = dtf.mul %x, %x : tensor<4xf32>
  %twice_x = dtf.gradients %square by(%x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

func.func @stop_gradient(%x: tensor<4xf32>) {
  %target = dtf.stop_gradient %x : tensor<4xf32>
  return
}

func.func @minimize(%loss: tensor<f32>, %rate: tensor<f32>, %step: !dtf.variable<tensor<i64>>) {
  %done = dtf.minimize %loss by adam(%rate, {beta1 = 0.8}) counting %step
      : tensor<f32>, tensor<f32>
  return
}

func.func @origin() {
  dtf.origin {
    dtf.node "logits" is "MatMul"
  }
  return
}

func.func @node() {
  dtf.origin {
    dtf.node "weights" is "VariableV2" on "/job:ps" resource 31360 shared_as "weights"
  }
  return
}

func.func @send(%x: tensor<4xf32>) {
  %done = dtf.send %x to "/job:ps/replica:0/task:0/device:CPU:0" channel 0 : tensor<4xf32>
  return
}

func.func @recv() {
  %x, %done = dtf.recv from "/job:ps/replica:0/task:0/device:CPU:0" channel 0 : tensor<4xf32>
  return
}

func.func @take_turn() {
  %mine = dtf.take_turn 0
  return
}

func.func @pass_turn(%written: !dtf.token) {
  %done = dtf.pass_turn 0 after(%written)
  return
}

func.func @fusion(%x: tensor<2x3xf32>) {
  %sums = dtf.fusion : (tensor<2xf32>) {
    %powers = dtf.exp %x : tensor<2x3xf32>
    %totals = dtf.reduce sum %powers axes [1] : (tensor<2x3xf32>) -> tensor<2xf32>
    dtf.yield %totals : tensor<2xf32>
  }
  return
}

func.func @launch(%x: tensor<4xf32>) {
  %y, %done = dtf.launch @kernels::@exp(%x) dims [0, 4, 0, 0, 1, 0] loops [0] shapes [0]
      cost 5 parallel : (tensor<4xf32>) -> tensor<4xf32>
  return
}

func.func @once()
    attributes {dtf.device = #dtf.device<"/job:worker/replica:0/task:0/device:CPU:0">} {
  %root = dtf.once : (tensor<f32>) {
    %two = dtf.constant dense<2.0> : tensor<f32>
    %result = dtf.sqrt %two : tensor<f32>
    dtf.yield %result : tensor<f32>
  }
  return
}

func.func @dtfgpu_upload(%x: tensor<4xf32>) {
  %on_gpu = dtfgpu.upload %x : tensor<4xf32>
  return
}

func.func @dtfgpu_download(%x: tensor<4xf32>) {
  %on_host = dtfgpu.download %x : tensor<4xf32>
  return
}

module @kernels {
  func.func private @exp()
}
