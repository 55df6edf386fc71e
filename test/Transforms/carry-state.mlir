// RUN: dtf-opt %s --dtf-carry-state='carry=new.*=old.*' | FileCheck %s --implicit-check-not=dtf.concat

// RUN: not dtf-opt %s --dtf-carry-state='carry=new.*=older.*' 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: cannot carry 'new.keys': there is no input 'older.keys'
// RUN: not dtf-opt %s --dtf-carry-state='carry=new.keys=old.keys,y=old.keys' 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: cannot carry 'y': it or 'old.keys' is carried already
// RUN: not dtf-opt %s --dtf-carry-state='carry=new.sum=old.keys' 2>&1 | FileCheck %s --check-prefix=TYPE
// TYPE: cannot carry 'new.sum': it is {{.*}} where both must be one type of numbers
// RUN: not dtf-opt %s --dtf-carry-state='carry=next.*=old.*' 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: no output matches 'next.*', so nothing is carried; the outputs are y, new.keys, new.sum
// RUN: not dtf-opt %s --dtf-carry-state='carry=new.*=old' 2>&1 | FileCheck %s --check-prefix=STARS
// STARS: both sides of 'new.*=old' need the same number of *
// RUN: not dtf-opt %s --dtf-carry-state='carry=new' 2>&1 | FileCheck %s --check-prefix=FORM
// FORM: expected OUTPUT=INPUT, but got 'new'

!keys = tensor<?x?x4xf32>
!sum = tensor<?x4xf32>

// The pairs are neither fed nor returned. The keys grow, so they are stored with that axis first, and
// start with none. The sum is replaced in each step. Both take their batch from the feed.
// CHECK-LABEL: func @main
// CHECK-SAME: (%[[X:[^:]+]]: tensor<?x?x4xf32> {{{[^}]+}}}) -> (tensor<?x?x4xf32> {dtf.name = "y"})
// CHECK-DAG: %[[KEYS:.+]] = dtf.carried "old.keys" {{.*}} length "past"
// CHECK-DAG: %[[SUM:.+]] = dtf.carried "old.sum"
// CHECK-DAG: dtf.dim %[[X]]
// CHECK: %[[GROWN:.+]] = dtf.extend %[[KEYS]], %{{.+}}
// CHECK: dtf.carry "old.keys", %[[GROWN]]
// CHECK: dtf.carry "old.sum"
func.func @main(%x: !keys {dtf.name = "x", dtf.sizes = ["batch", "length", ""]},
                %keys: !keys {dtf.name = "old.keys", dtf.sizes = ["batch", "past", ""]},
                %sum: !sum {dtf.name = "old.sum", dtf.sizes = ["batch", ""]})
    -> (!keys {dtf.name = "y"}, !keys {dtf.name = "new.keys"}, !sum {dtf.name = "new.sum"}) {
  %all = dtf.concat %keys, %x axis 1 : (!keys, !keys) -> !keys
  %y = dtf.neg %all : !keys
  %more = dtf.reduce sum %x axes [1] : (!keys) -> !sum
  %total = dtf.add %sum, %more : !sum
  return %y, %all, %total : !keys, !keys, !sum
}
