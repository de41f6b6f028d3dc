a: &x [1, "2", {b: null}]
c: {<<: {d: *x}}
e: |
  café
