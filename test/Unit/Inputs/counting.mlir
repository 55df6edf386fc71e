// What ClusterTest.cpp runs. The build compiles it.

!f = tensor<f32>
!n = tensor<i64>
!queue = !dtf.queue<!n>

func.func @init() {
  %a = dtf.variable "a" on "/job:ps/task:0" : !f
  %b = dtf.variable "b" on "/job:ps/task:1" : !f
  %zero = dtf.constant dense<0.0> : !f
  dtf.assign %a, %zero : !f
  dtf.assign %b, %zero : !f
  return
}

// Each step takes 1 from both variables.
func.func @train() {
  %a = dtf.variable "a" on "/job:ps/task:0" : !f
  %b = dtf.variable "b" on "/job:ps/task:1" : !f
  %x, %read_a = dtf.read %a : !f
  %y, %read_b = dtf.read %b : !f
  %loss = dtf.add %x, %y : !f
  %rate = dtf.constant dense<1.0> : !f
  dtf.summary scalar "a", %x : !f
  dtf.minimize %loss by sgd(%rate) : !f, !f
  return
}

func.func @reset() {
  %begun = dtf.variable "begun" on "/job:ps/task:1" : !n
  %zero = dtf.constant dense<0> : !n
  dtf.assign %begun, %zero : !n
  return
}

// A step that changes the state on one task, and then waits for an item from `give` on another.
func.func @wait() {
  %begun = dtf.variable "begun" on "/job:ps/task:1" : !n
  %q = dtf.queue "q" on "/job:ps/task:0" : !queue
  %one = dtf.constant dense<1> : !n
  %counted = dtf.assign_add %begun, %one : !n
  %item, %taken = dtf.dequeue %q after(%counted) : !queue -> !n
  return
}

func.func @begun() -> !n {
  %begun = dtf.variable "begun" on "/job:ps/task:1" : !n
  %n, %read = dtf.read %begun : !n
  return %n : !n
}

func.func @give() {
  %q = dtf.queue "q" on "/job:ps/task:0" : !queue
  %one = dtf.constant dense<1> : !n
  dtf.enqueue %q(%one : !n) : !queue
  return
}

// It asks for more than is ever given.
func.func @take() {
  %q = dtf.queue "q" on "/job:ps/task:0" : !queue
  %many = dtf.constant dense<1000> : !n
  %items, %taken = dtf.dequeue %q count %many : !queue -> tensor<1000xi64>
  return
}

func.func @count() -> !n {
  %q = dtf.queue "q" on "/job:ps/task:0" : !queue
  %n, %counted = dtf.count %q : !queue
  return %n : !n
}
