# Hand-written lists and arrays work, and sizes that only the run knows are checked.
# RUN: %python %s

from harness import assert_mentions, scratch, tool

PRELUDE = """
!list = tensor<?x!dtf.box>
!v = tensor<?xf32>
!m = tensor<?x?xf32>
!image = tensor<?x?x?x?xf32>
"""
GIVEN = """
  %x = dtf.identity %fed : !m
  %rows = dtf.unstack %x : (!m) -> !list
  %one = dtf.constant dense<1> : tensor<i64>
  %two = dtf.constant dense<2> : tensor<i64>
  %nine = dtf.constant dense<9> : tensor<i64>
  %any = dtf.constant dense<-1> : tensor<1xi64>
  %ids = dtf.constant dense<[2, 0]> : tensor<2xi32>
  %blank = dtf.list length %two : !list
  %empty = dtf.list : !list
  %image = dtf.expand_dims %x axes [0, 1] : (!m) -> !image
  %tall = dtf.expand_dims %x axes [2, 3] : (!m) -> !image
"""


def run(type_, ops, status):
    body = GIVEN + ops.replace("; ", "\n")
    text = f"{PRELUDE} func.func @main(%fed: !m) -> {type_} {{ {body} \n return %y : {type_} }}"
    # What is printed must parse again.
    printed = tool("dtf-opt", scratch(".mlir", text), "--mlir-print-debuginfo").stdout
    return tool(
        "dtf-run",
        scratch(".mlir", printed if status == 0 else text),
        "--feed=fed=[[1,2,3],[4,5,6]]",
        status=status,
    )


STACK = "%y = dtf.stack %z zeros(%any : tensor<1xi64>) : (!list) -> !m"
for type_, ops, expected in [
    # Program order holds without tokens.
    ("!m", f"%a, %t0 = dtf.array %empty grows : !list; %t1 = dtf.store %a[%ids], %rows : tensor<2xi32>, !list; %z, %t2 = dtf.load %a : !list; {STACK}", "[[4, 5, 6], [0, 0, 0], [1, 2, 3]]"),
    ("!v", "%a, %t0 = dtf.array %rows : !list; %t1 = dtf.push %a, %x : !m; %top, %t2 = dtf.pop %a : !m; %y, %t3 = dtf.pop %a : !v", "[4, 5, 6]"),
    ("!m", f'%a, %t0 = dtf.array %rows grows : !list; %s, %t1 = dtf.shadow %a, "k"; %t2 = dtf.store %s[%ids], %rows : tensor<2xi32>, !list; %same, %t3 = dtf.shadow %a, "k"; %t4 = dtf.store %same[%ids], %rows : tensor<2xi32>, !list; %z, %t5 = dtf.load %s : !list; {STACK}', "[[8, 10, 12], [0, 0, 0], [2, 4, 6]]"),
    ("tensor<?x?xi64>", "%y = dtf.top_k %x, %two : (!m) -> tensor<?x?xi64>", "[[2, 1], [2, 1]]"),
    ("!image", "%y = dtf.pool sum %tall window [2, 1] dilations [2, 1] padding [1, 1, 0, 0] : (!image) -> !image", "[[[[2]], [[4]], [[2]]], [[[5]], [[10]], [[5]]]]"),
]:  # fmt: skip
    assert_mentions("".join(run(type_, ops, 0).stdout.split()), expected.replace(" ", ""))

for type_, ops, message in [
    ("!v", "%y = dtf.item %rows[%nine] : !list -> !v", "index 9 is not in [0, 2)"),
    ("!m", "%y = dtf.item %rows[%one] : !list -> !m", "the item is f32[3], but the program expects f32[?, ?]"),
    ("!v", "%y = dtf.item %blank[%one] zeros(%any : tensor<1xi64>) : !list -> !v", "nothing tells its shape"),
    ("!m", "%y = dtf.stack %blank : (!list) -> !m", "item 0 is unset"),
    ("!m", f"%z = dtf.append %rows, %x : !list, !m; {STACK}", "cannot stack item 2"),
    ("!v", "%a, %t0 = dtf.array %empty : !list; %y, %t1 = dtf.pop %a : !v", "the array is empty"),
    ("!dtf.token", "%a, %t = dtf.array %blank : !list; %y = dtf.store %a[%ids], %rows : tensor<2xi32>, !list", "2 is not in [0, 2)"),
    ("!dtf.token", "%a, %t = dtf.array %rows grows : !list; %y = dtf.store %a[%ids], %rows : tensor<2xi32>, !list", "index 0 of the array has already been written"),
    ("!dtf.token", "%a, %t = dtf.array %rows : !list; %y = dtf.store %a[%ids], %empty : tensor<2xi32>, !list", "2 indices for 0 items"),
    ("!v", "%a = dtf.gather %rows[%one] axis 0 : (!list, tensor<i64>) -> tensor<!dtf.box>; %y, %t = dtf.pop %a : !v", "holds no array"),
    ("!image", "%y = dtf.conv %image, %image : (!image, !image) -> !image", "the channels of the filter [1, 1, 2, 3] do not fit"),
    ("!image", "%y = dtf.pool max %image window [1, 9] : (!image) -> !image", "size 9 does not fit an image of size 2"),
    ("!image", "%y = dtf.unpool mean %image sizes(%one, %one, %two, %two) : !image", "gives [1, 1, 2, 2], but the gradient has [1, 1, 2, 3]"),
    ("!image", "%y = dtf.pool max %image by %tall : (!image, !image) -> !image", "differ in shape"),
]:  # fmt: skip
    assert_mentions(run(type_, ops, 1).stderr, "'y'", message)
