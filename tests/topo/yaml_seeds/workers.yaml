workers: 3
spouts: {n: {type: numbers, parallelism: 2}}
bolts:
  p: {type: pass, from: n, parallelism: 4}
  d: {type: discard, from: p, node: worker-2}
