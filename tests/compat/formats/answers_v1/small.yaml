spouts:
  in: {type: generate, rate: 10}
bolts:
  out: {type: discard, from: in}
