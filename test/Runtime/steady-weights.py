# Weights that stay packed from step to step are packed anew when another program changes them.
# RUN: %python %s

from harness import PATIENCE, Cluster, run, scratch, tool

SHARED = """
  %weights = dtf.variable "weights" : !w
  %requests = dtf.queue "requests" capacity 1 : !dtf.queue<!n>
  %answers = dtf.queue "answers" capacity 1 : !dtf.queue<!n>
"""
# The server only reads the weights. The trainer adds 1 to them in place at every tenth step.
PROGRAM = f"""
!n = tensor<f32>
!w = tensor<WEIGHTSxf32>
func.func @init() {{ {SHARED}
  %zeros = dtf.constant dense<0.0> : !w
  %zero = dtf.constant dense<0.0> : !n
  dtf.assign %weights, %zeros : !w
  %steps = dtf.variable "steps" : !n
  dtf.assign %steps, %zero : !n
  %total = dtf.variable "total" : !n
  dtf.assign %total, %zero : !n
  return
}}
func.func @serve() {{ {SHARED}
  %request, %taken = dtf.dequeue %requests : !dtf.queue<!n> -> !n
  %w, %read = dtf.read %weights after(%taken) : !w
  %x = dtf.constant dense<1.0> : tensor<INPUTxf32>
  %y = dtf.OP %x, %w : (tensor<INPUTxf32>, !w) -> tensor<OUTPUTxf32>
  %most = dtf.reduce max %y axes AXES : (tensor<OUTPUTxf32>) -> !n
  dtf.enqueue %answers(%most : !n) : !dtf.queue<!n>
  return
}}
func.func @train() -> !n {{ {SHARED}
  %steps = dtf.variable "steps" : !n
  %total = dtf.variable "total" : !n
  %one = dtf.constant dense<1.0> : !n
  %ten = dtf.constant dense<10.0> : !n
  dtf.assign_add %steps, %one : !n
  %step, %counted = dtf.read %steps : !n
  %phase = dtf.floor_mod %step, %ten : !n
  %is_due = dtf.compare eq %phase, %one : (!n, !n) -> tensor<i1>
  %ones = dtf.constant dense<1.0> : !w
  dtf.if %is_due : () {{
    dtf.assign_add %weights, %ones : !w
  }} else {{
  }}
  %is_set, %checked = dtf.is_initialized %weights : !w
  dtf.enqueue %requests(%one : !n) after(%checked) : !dtf.queue<!n>
  %answer, %taken = dtf.dequeue %answers : !dtf.queue<!n> -> !n
  dtf.assign_add %total, %answer : !n
  %sum, %read = dtf.read %total : !n
  return %sum : !n
}}
"""
CASES = [
    (
        {"OP": "matmul", "INPUT": "20x40", "WEIGHTS": "40x24", "OUTPUT": "20x24", "AXES": "[0, 1]"},
        40,
    ),
    (
        {
            "OP": "conv",
            "INPUT": "1x18x18x16",
            "WEIGHTS": "3x3x16x16",
            "OUTPUT": "1x16x16x16",
            "AXES": "[0, 1, 2, 3]",
        },
        144,
    ),
]

for words, depth in CASES:
    text = PROGRAM
    for word, meaning in words.items():
        text = text.replace(word, meaning)
    program = scratch(".mlir", text)
    with Cluster(worker=1) as cluster:
        cluster.start_all()
        tool("dtf-run", program, cluster.connect(), "--entry=init")
        server = cluster.spawn("dtf-run", program, cluster.connect(), "--entry=serve", "--steps=30")
        [total] = run(program, cluster.connect(), "--entry=train", "--steps=30").values()
        assert server.wait(PATIENCE) == 0
        assert total == 10 * (1 + 2 + 3) * depth, total
